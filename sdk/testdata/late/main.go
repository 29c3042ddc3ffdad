// A guest that registers its handler in main, which is never run.
package main

import (
	"context"

	"github.com/rita-host/rita-host/sdk"
)

func main() { sdk.Handle(func(context.Context, *sdk.Event) error { return nil }) }
