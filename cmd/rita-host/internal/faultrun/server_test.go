//go:build unix

package faultrun

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// server is a nats-server process. It takes any free port at each start, so all
// its clients come through proxies.
type server struct {
	run *run
	// struck is held for the length of a fault, and guards process.
	struck  sync.Mutex
	process *process
	// address is nil while the server is down.
	address atomic.Pointer[string]
}

func (s *server) start() (err error) {
	dir := s.run.dir
	s.process, err = s.run.launch(filepath.Join(dir, "server.log"), built.server,
		"-a", "127.0.0.1", "-p", "-1", "-js", "-sd", dir, "--ports_file_dir", dir)
	if err != nil {
		return err
	}
	s.run.expectToLive(s.process)
	portsFile := filepath.Join(dir, fmt.Sprintf("%s_%d.ports", filepath.Base(built.server), s.process.cmd.Process.Pid))
	return s.run.await("the server to listen", func() error {
		content, err := os.ReadFile(portsFile)
		if err != nil {
			return err
		}
		var ports struct{ NATS [1]string }
		if err := json.Unmarshal(content, &ports); err != nil {
			return err
		}
		s.address.Store(new(strings.TrimPrefix(ports.NATS[0], "nats://")))
		return os.Remove(portsFile)
	})
}

func (s *server) stop(sig syscall.Signal) {
	s.address.Store(nil)
	s.process.signal(sig)
}
