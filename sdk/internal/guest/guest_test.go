package guest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/abi"
)

func ack(context.Context, *abi.Event) error  { return nil }
func term(context.Context, *abi.Event) error { return abi.ErrUnprocessable }

func TestFallbackTakesTheTypesWithNoRoute(t *testing.T) {
	var r Router
	r.SetFallback(ack)
	r.Add("bad", term)
	for eventType, want := range map[string]abi.Status{"bad": abi.Term, "other": abi.Ack, "": abi.Ack} {
		if got := r.Serve(t.Context(), (&abi.Event{Type: eventType}).AppendFrame(nil)); got != want {
			t.Errorf("%q: got %v, want %v", eventType, got, want)
		}
	}
	if got := r.Serve(t.Context(), []byte{1}); got != abi.Nak {
		t.Errorf("a malformed frame gave %v; the event is not at fault, so want a Nak", got)
	}
	if r.Len() != 2 {
		t.Errorf("Len is %d, want 2", r.Len())
	}
}

func TestBadRegistrationsPanic(t *testing.T) {
	for want, register := range map[string]func(*Router){
		"two handlers":   func(r *Router) { r.Add("a", ack); r.Add("a", ack) },
		"called twice":   func(r *Router) { r.SetFallback(ack); r.SetFallback(ack) },
		"type is empty":  func(r *Router) { r.Add("", ack) },
		"for a is nil":   func(r *Router) { r.Add("a", nil) },
		"handler is nil": func(r *Router) { r.SetFallback(nil) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got the panic %s", got)
				}
			}()
			register(&Router{})
		})
	}
}
