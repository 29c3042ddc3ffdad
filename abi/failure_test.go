package abi

import (
	"errors"
	"fmt"
	"testing"
)

func TestStatusOf(t *testing.T) {
	for _, test := range []struct {
		err  error
		want string
	}{
		{nil, "ack"},
		{errors.New("busy"), "nak"},
		{&Failure{Fault: FaultTrap}, "nak"},
		{ErrUnprocessable, "term"},
		{fmt.Errorf("outer: %w", &Failure{Cause: ErrUnprocessable}), "term"},
	} {
		if got := StatusOf(test.err).String(); got != test.want {
			t.Errorf("%#v: got %s, want %s", test.err, got, test.want)
		}
	}
}

func TestImportErrorMatchesItsCode(t *testing.T) {
	err := fmt.Errorf("log: %w", &ImportError{Code: CodeLimit, Message: "too long"})
	if !errors.Is(err, CodeLimit) || errors.Is(err, CodeInvalid) || err.Error() != "log: too long" {
		t.Errorf("got %v", err)
	}
}
