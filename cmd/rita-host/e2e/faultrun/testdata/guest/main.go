// The guest reports each delivery to the ledger, and does what that answers.
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/rita-host/rita-host/sdk"
)

func init() {
	sdk.Handle(func(ctx context.Context, ev *sdk.Event) error {
		if url := timerLedger(ctx); url != "" {
			return handleTimed(ctx, url, ev, single(ctx))
		}
		verdicts, err := report(ctx, ev)
		if err != nil {
			return err
		}
		return obey(verdicts[0])
	})
	sdk.HandleBatch(func(ctx context.Context, b *sdk.Batch) error {
		if url := timerLedger(ctx); url != "" {
			for i, ev := range b.Events {
				b.Fail(i, handleTimed(ctx, url, ev, inBatch(ctx, b, i)))
			}
			return nil
		}
		verdicts, err := report(ctx, b.Events...)
		for i, verdict := range verdicts {
			b.Fail(i, obey(verdict))
		}
		return err
	})
}

func main() {}

// report returns a verdict for each event.
func report(ctx context.Context, events ...*sdk.Event) ([]string, error) {
	url, err := sdk.Config(ctx, "ledger")
	if err != nil {
		return nil, err
	}
	var body []byte
	for _, ev := range events {
		body = fmt.Appendln(body, ev.Sequence, ev.Attempt, ev.Redelivered, ev.Redriven)
	}
	resp, err := sdk.Fetch(ctx, &sdk.Request{Method: "POST", URL: url, Body: body})
	if err != nil {
		return nil, err
	}
	verdicts := strings.Fields(string(resp.Body))
	if resp.Status != 200 || len(verdicts) != len(events) {
		return nil, fmt.Errorf("the ledger answered %d %q", resp.Status, resp.Body)
	}
	return verdicts, nil
}

var anchor byte

func obey(verdict string) error {
	switch verdict {
	case "ack":
		return nil
	case "nak":
		return errors.New("told to fail")
	case "term":
		return fmt.Errorf("told to reject: %w", sdk.ErrUnprocessable)
	case "trap":
		// The SDK would recover a panic. This is far outside the guest's memory.
		*(*byte)(unsafe.Add(unsafe.Pointer(&anchor), 1<<30)) = 1
	}
	return fmt.Errorf("the ledger answered %q", verdict)
}
