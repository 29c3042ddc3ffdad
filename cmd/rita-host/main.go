// Command rita-host runs WebAssembly event handlers on NATS JetStream.
package main

import (
	"os"
	_ "time/tzdata" // Schedules need time zones, which a container may lack.

	"github.com/rita-host/rita-host/cmd/rita-host/internal/cli"
)

func main() { os.Exit(cli.Main()) }
