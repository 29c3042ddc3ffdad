package plugin

import (
	"errors"
	"reflect"

	"github.com/tetratelabs/wazero/api"
)

// maxCallStack bounds the buffer that holds a guest's call stack. wazero
// doubles the buffer as needed, so a guest can count on half of this.
const maxCallStack = 16 << 20

var errStackLimit = errors.New("call stack limit")

// callStack watches the buffer of one function's call stack. wazero's own limit
// cannot be set, and lets the buffer reach 80 MiB in steps that each take too
// long for the time limit. It has no accessor either, hence the reflection.
type callStack struct{ buffer reflect.Value }

// callStackOf watches nothing under wazero's interpreter, whose own limit is low.
func callStackOf(fn api.Function) callStack {
	buffer := reflect.ValueOf(fn).Elem().FieldByName("stack")
	if !buffer.IsValid() || buffer.Type() != reflect.TypeFor[[]byte]() {
		return callStack{}
	}
	return callStack{buffer}
}

// check panics, as the watchdog's does, if the stack is over its limit.
func (s callStack) check() {
	if s.buffer.IsValid() && s.buffer.Len() > maxCallStack {
		panic(errStackLimit)
	}
}
