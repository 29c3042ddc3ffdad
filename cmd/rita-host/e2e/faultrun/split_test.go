//go:build unix

package faultrun

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// route is the link over which one node dials another.
type route struct {
	from, to *server
	*proxy
}

// splitOff separates a node from the other two, while clients still reach all three. The
// split lasts until every host is on the majority's side, and the step's events are finished.
func splitOff(r *run, node *server, s step) func() error {
	if err := r.avoid(node); err != nil {
		return func() error { return err }
	}
	heal := r.stallRoutes(func(link route) bool { return link.from == node || link.to == node })
	began := time.Now()
	return func() error {
		err := r.await("every host to leave "+node.name, func() error {
			status, err := r.status(reactors[s.reactor])
			if err == nil && len(status.Bindings) != r.hosts {
				err = fmt.Errorf("only %d of them reach the majority", len(status.Bindings))
			}
			return err
		})
		if err == nil {
			err = r.awaitFinishedWithout(node, s)
		}
		r.splits = append(r.splits, time.Since(began))
		return errors.Join(err, heal(s))
	}
}

// splitHostsNode splits off the node that the host is connected to.
func splitHostsNode(r *run, h *hostRunner, s step) func() error {
	var node *server
	err := r.await("the host to be connected", func() error {
		at, ok := h.proxy.oldestTarget()
		if !ok {
			return errors.New("it is not")
		}
		node = r.servers[at]
		return nil
	})
	if err != nil {
		return func() error { return err }
	}
	return splitOff(r, node, s)
}

// splitPair separates a node from one other, for longer than an election. Both still reach the third.
func splitPair(r *run, node *server, s step) func() error {
	const shortest, longest = 10 * time.Second, 20 * time.Second
	pair := []*server{node, r.servers[(slices.Index(r.servers, node)+1)%len(r.servers)]}
	heal := r.stallRoutes(func(link route) bool { return slices.Contains(pair, link.from) && slices.Contains(pair, link.to) })
	return func() error {
		sleep(r.ctx, s.between(shortest, longest))
		return heal(s)
	}
}

// stallRoutes holds back what the matching routes carry. In half of the steps, heal drops it.
func (r *run) stallRoutes(matches func(route) bool) (heal func(step) error) {
	stalled := slices.DeleteFunc(slices.Clone(r.routes), func(link route) bool { return !matches(link) })
	for _, link := range stalled {
		link.stall()
	}
	return func(s step) error {
		for _, link := range stalled {
			if s.reactor%2 == 0 {
				link.cut()
			}
			link.restore()
		}
		return r.awaitRejoin(s)
	}
}

// awaitRejoin waits until all three nodes have caught up after a split, as the next fault needs them.
// A consumer's former leader drops what it logged in the minority at about one entry a second,
// which can take minutes. So a node that stays behind alone is restarted without those logs.
func (r *run) awaitRejoin(s step) error {
	const rejoinLimit = 8 * time.Second
	var behind []*server
	deadline := time.Now().Add(rejoinLimit)
	err := r.await("the nodes to catch up", func() error {
		sleep(r.ctx, 20*pollInterval)
		behind = slices.DeleteFunc(slices.Clone(r.servers), func(node *server) bool {
			_, err := node.getMonitor("/healthz")
			return err == nil
		})
		if len(behind) > 1 || len(behind) == 1 && time.Now().Before(deadline) {
			return fmt.Errorf("%d are behind", len(behind))
		}
		return nil
	})
	if err != nil || len(behind) == 0 {
		return err
	}
	node := behind[0]
	start := r.restart(s, syscall.SIGTERM, node)
	if err := r.awaitExit(node.process); err != nil {
		return err
	}
	logs, err := filepath.Glob(filepath.Join(r.dir, node.name, "jetstream", "$SYS", "_js_", "C-*"))
	for _, log := range logs {
		err = errors.Join(err, os.RemoveAll(log))
	}
	return errors.Join(err, start())
}

// avoid moves the run's own connection to another node.
func (r *run) avoid(node *server) error {
	conn := r.js.Conn()
	return r.await("the run to leave "+node.name, func() error {
		switch conn.ConnectedServerName() {
		case node.name:
			return errors.Join(errors.New("it is still there"), conn.ForceReconnect())
		case "":
			return errors.New("it is not connected")
		}
		return nil
	})
}
