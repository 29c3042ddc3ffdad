//go:build unix

package faultrun

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rita-host/rita-host/host"
)

const storeName = "orders"

// hostRunner runs one rita-host, across all its restarts.
type hostRunner struct {
	run   *run
	proxy *proxy
	// path, with an extension, is its config or its log.
	path string
	// faultLock is held for the length of a fault, and guards process.
	faultLock sync.Mutex
	process   *process
}

func (r *run) newHost(index int) (*hostRunner, error) {
	link, err := r.newClientProxy()
	if err != nil {
		return nil, err
	}
	// The timeout outlasts every fault, so a call fails only when it is told to.
	config := fmt.Appendf(nil, `
[nats]
url = %q
[[store]]
name = %q
replicas = %d
[defaults]
max_deliver = %d
ack_wait = "%v"
backoff = ["2ms", "10ms"]
timeout = "5m"
allow_http = [%q]
`, link.url(), storeName, len(r.servers), maxAttempts, ackWait, r.ledgerURL)
	if r.withoutDeadLetters {
		config = fmt.Appendln(config, `dead_letters = "none"`)
	}
	for i, reactor := range slices.Concat(reactors, timerReactors) {
		timed := i - len(reactors)
		if r.withoutOrder && timed < 0 {
			reactor.order = host.OrderNone
		}
		config = fmt.Appendf(config, `
[[reactor]]
name = %q
module = "guest.wasm"
max_ack_pending = %d
concurrency = %d
order = %q
kv = %t
`, reactor.name, reactor.window, reactor.concurrency(), cmp.Or(reactor.order, "none"), r.clustered && i == 0)
		if timed < 0 {
			config = fmt.Appendf(config, "config = { ledger = '%s/%d/%d' }\n", r.ledgerURL, i, index)
		} else {
			config = fmt.Appendf(config, `config = { timers = "%s/timers/%d" }
timers = true
schedule = "@every 1s"
filters = ["*.*.%s"]
max_deliver = -1
`, r.ledgerURL, timed, timedType)
		}
		if reactor.batch > 0 {
			config = fmt.Appendf(config, "batch = { max = %d, wait = '5ms' }\n", reactor.batch)
		}
	}
	h := &hostRunner{run: r, proxy: link, path: filepath.Join(r.dir, fmt.Sprint("host-", index))}
	return h, os.WriteFile(h.path+".toml", config, 0o644)
}

// concurrency leaves most of a wide window waiting in the host.
func (r reactor) concurrency() int {
	if r.order == host.OrderStream {
		return 1
	}
	if r.batch > 0 {
		return 2
	}
	return min(r.window, 8)
}

// start does what a service manager would: a host that cannot reach its single
// server exits with 1, and is started again. On a cluster it must wait.
func (h *hostRunner) start() error {
	h.process = nil
	err := h.run.await(h.path+" to be ready", func() (err error) {
		if h.process == nil {
			if h.process, err = h.run.launch(h.path+".log", built.host, "run", h.path+".toml", "--log-format", "json"); err != nil {
				return err
			}
		}
		if p := h.process; p.hasExited() {
			if h.process = nil; p.cmd.ProcessState.ExitCode() != 1 || !h.run.faultInjected.Load() || h.run.clustered {
				h.run.abort(p.exitError())
			}
			return p.exitError()
		}
		if !bytes.Contains(h.process.output(), []byte(`"msg":"ready`)) {
			return errors.New("it has not logged that it is ready")
		}
		return nil
	})
	if err == nil {
		h.run.failOnExit(h.process)
	}
	return err
}

// auditLog finds reactors whose dispatch stopped permanently, which a restart would hide.
func (h *hostRunner) auditLog() (findings []finding, err error) {
	log, err := os.ReadFile(h.path + ".log")
	for line := range bytes.Lines(log) {
		var record struct {
			Reactor  string
			Terminal bool
		}
		if json.Unmarshal(line, &record) == nil && record.Terminal {
			findings = append(findings, finding{dispatchStopped, record.Reactor, string(line)})
		}
	}
	return findings, err
}
