package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rita-host/rita-host/sdk"
)

func init() {
	sdk.HandleType("daily", setDaily)
	sdk.HandleType("expiring", readExpiring)
}

// setDaily sets its own event again for a day after the clock that its data names.
func setDaily(ctx context.Context, ev *sdk.Event) error {
	from := map[string]time.Time{"event": ev.Time, "now": time.Now(), "now in seconds": time.Now().Truncate(time.Second)}
	first, later, mixed := strings.Cut(string(ev.Data), ", then ")
	if mixed && ev.Timer {
		first = later
	}
	return sdk.SetTimer(ctx, "daily", from[first].Add(24*time.Hour), ev)
}

// readExpiring writes a key for 90 minutes, and sets two timers that log whether it is gone.
func readExpiring(ctx context.Context, ev *sdk.Event) error {
	if ev.Timer {
		_, _, err := sdk.StateGet(ctx, "k")
		sdk.LogInfo(ctx, fmt.Sprint("expired ", errors.Is(err, sdk.ErrNotFound)))
		return nil
	}
	_, err := sdk.StatePut(ctx, "k", nil, 90*time.Minute)
	return errors.Join(err, sdk.SetTimer(ctx, "second", ev.Time.Add(2*time.Hour), ev), sdk.SetTimer(ctx, "first", ev.Time.Add(time.Hour), ev))
}
