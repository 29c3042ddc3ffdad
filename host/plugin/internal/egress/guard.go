package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// headStart is how long one address is tried before the next joins in.
	headStart = 300 * time.Millisecond

	// A host behind a proxy may have no resolver that answers, so its lookups
	// are short and rare.
	screenTimeout  = time.Second
	screenInterval = time.Minute
	maxScreened    = 1024
)

// guard keeps granted names from leading to addresses that are not public.
type guard struct {
	outside
	allowPrivate bool

	mu       sync.Mutex
	screened map[string]time.Time // when a name last passed screen
}

// connect resolves a name once and dials only addresses that it has checked, so
// a second answer of the resolver cannot change the target.
func (g *guard) connect(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if isAddress(host) {
		return g.dial(ctx, network, address)
	}
	addrs, err := g.resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var targets []string
	var refused error
	for _, addr := range addrs {
		if err := g.check(host, addr); err != nil {
			refused = cmp.Or(refused, err)
		} else {
			targets = append(targets, net.JoinHostPort(addr.Unmap().String(), port))
		}
	}
	if len(targets) == 0 {
		return nil, cmp.Or(refused, errors.New(host+" has no address"))
	}
	return g.race(ctx, network, targets)
}

// isAddress marks a host that needs no check: only a rule with that very address
// grants it.
func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

func (g *guard) check(host string, addr netip.Addr) error {
	switch reach := classify(addr); {
	case reach == unusable:
		return fmt.Errorf("%s resolves to %s, which is not the address of one host; check its DNS record", host, addr.Unmap())
	case reach == public, g.allowPrivate, reach == loopback && host == "localhost":
		return nil
	}
	return &Refusal{"allow_private_http", "true", fmt.Sprintf(
		"%s resolves to %s, which is not a public address; if that is meant, set allow_private_http = true", host, addr.Unmap())}
}

// race returns the first connection to any target, so that a dead address does
// not use up the event's time. The caller ends ctx, and with it the other dials.
func (g *guard) race(ctx context.Context, network string, targets []string) (net.Conn, error) {
	won, lost := make(chan net.Conn), make(chan error, len(targets))
	var firstErr error
	for running := 0; len(targets) > 0 || running > 0; {
		var next <-chan time.Time
		if len(targets) > 0 {
			go g.attempt(ctx, network, targets[0], won, lost)
			targets, running, next = targets[1:], running+1, time.After(headStart)
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-lost:
			firstErr, running = cmp.Or(firstErr, err), running-1
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, firstErr
}

func (g *guard) attempt(ctx context.Context, network, target string, won chan<- net.Conn, lost chan<- error) {
	conn, err := g.dial(ctx, network, target)
	if err != nil {
		lost <- err
		return
	}
	select {
	case won <- conn:
	case <-ctx.Done():
		_ = conn.Close()
	}
}

// screen is what is left of the check when a proxy dials. The proxy may pick any
// of a name's addresses, so all must pass. A name that does not resolve here is
// left to the proxy.
func (g *guard) screen(ctx context.Context, host string) error {
	g.mu.Lock()
	passed := g.screened[host]
	g.mu.Unlock()
	if g.allowPrivate || isAddress(host) || time.Since(passed) < screenInterval {
		return nil
	}
	lookup, cancel := context.WithTimeout(ctx, screenTimeout)
	defer cancel()
	addrs, _ := g.resolve(lookup, "ip", host)
	for _, addr := range addrs {
		if err := g.check(host, addr); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.screened == nil || len(g.screened) >= maxScreened {
		g.screened = map[string]time.Time{}
	}
	g.screened[host] = time.Now()
	return nil
}
