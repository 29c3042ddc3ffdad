// Package process names this process to operators.
package process

import (
	"fmt"
	"os"
)

// Name is the machine's name and the process ID. Bindings, deploy results and the
// status page are matched by it.
func Name() string {
	hostname, _ := os.Hostname() // The process ID alone still tells something.
	return fmt.Sprintf("%s:%d", hostname, os.Getpid())
}
