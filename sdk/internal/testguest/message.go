package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/rita-host/rita-host/sdk"
)

func init() {
	sdk.HandleType("publish-history", publishHistory)
	sdk.HandleType("request", sendRequest)
}

// publishHistory publishes the IDs in the history of the event's entity.
func publishHistory(ctx context.Context, ev *sdk.Event) error {
	var ids []string
	for past, err := range sdk.History(ctx, ev.Entity) {
		if err != nil {
			return err
		}
		ids = append(ids, past.ID)
	}
	return sdk.Publish(ctx, &sdk.Message{Subject: "ids", Data: fmt.Append(nil, ids)})
}

// sendRequest calls the subject in the event's data, and logs the outcome.
func sendRequest(ctx context.Context, ev *sdk.Event) error {
	reply, err := sdk.Call(ctx, &sdk.Message{Subject: string(ev.Data), Data: []byte("tea")})
	var outcome string
	if reply != nil {
		outcome = reply.Subject + " " + string(reply.Data)
	}
	if failure, ok := errors.AsType[*sdk.ServiceError](err); ok {
		outcome += ": " + failure.Code + " " + failure.Description
	}
	for _, kind := range []error{sdk.ErrNoResponders, sdk.ErrUnavailable, sdk.ErrDenied} {
		if errors.Is(err, kind) {
			outcome += kind.Error()
		}
	}
	sdk.LogInfo(ctx, outcome)
	return nil
}
