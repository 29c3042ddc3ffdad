// The smallest guest: it Acks every event.
package main

import (
	"context"

	"github.com/rita-host/rita-host/sdk"
)

func init() { sdk.Handle(func(context.Context, *sdk.Event) error { return nil }) }

func main() {}
