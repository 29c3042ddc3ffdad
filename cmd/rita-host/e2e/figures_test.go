//go:build unix

package e2e

import "testing"

func TestListShowsRedrivesThatWait(t *testing.T) {
	s := newWorkdir(t, base+declare("mail"))
	s.write("plugins/mail.wasm", s.guest("term"))
	p := s.start()
	s.publishOrders(12)
	s.awaitDeadLetters("mail", 12)
	p.stop()
	s.succeed("dlq", "redrive", "mail", "--all", "--yes")
	s.contains(collapseSpaces(s.succeed("reactor", "list")), "DEAD LETTERS REDRIVES", "mail orders 0 0 0 0 12 no unbound")
}

func TestListNamesEachProblemOnce(t *testing.T) {
	s := newWorkdir(t, base)
	s.publishOrders(1)
	for _, name := range []string{"a", "b", "c", "d"} {
		s.succeed("reactor", "create", name)
	}
	s.succeed("reactor", "pause", "d")
	s.contains(s.succeed("reactor", "list"), "\n\na, b, c and 1 more: events wait and no host is bound; start one", "\nd: it is paused; resume it\n")
}

// To a deployer, this is a server that has just restarted.
func TestDeployWaitsForHostsThatReconnect(t *testing.T) {
	f := newFleet(t)
	proxy := f.proxy()
	p := f.hostAt(proxy.URL()).start()
	connected := f.server.NumClients()
	proxy.Cut()
	f.eventually("the disconnect", func() bool { return f.server.NumClients() < connected })

	deployer := f.launch(f.command("deploy", "mail", "term.wasm"))
	deployer.await("the active version is set")
	proxy.Restore()
	deployer.expectExit(0)
	p.expectCount(1, "module swapped")
}
