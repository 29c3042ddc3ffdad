//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/cli"
	"github.com/rita-host/rita-host/host"
)

func TestStateIsReadAndRepairedUnderTheHandlersKeys(t *testing.T) {
	const reactor = "payment-capture"
	s := newWorkdir(t, strings.Replace(base, "[defaults]", "tenancy = true\n[defaults]\ntenant = 'acme'", 1)+declare(reactor, "kv = true")+declare("mail"))
	s.write("plugins/"+reactor+".wasm", s.guest("ack"))
	s.write("plugins/mail.wasm", s.guest("ack"))
	p := s.start()
	s.contains(s.fail("state", "put", "mail", "k", "v"), "has no state", "kv = true")
	store, err := host.OpenStore(s.Context(), p.jetStream(), host.StoreConfig{Name: "orders"})
	s.must(err)
	handlers, err := store.OpenState(s.Context(), host.StateConfig{Reactor: reactor})
	s.must(err)
	long := strings.Repeat("k", 97)
	for _, w := range []abi.Write{{Key: "order.1001", Value: []byte("held"), TTL: time.Hour}, {Key: long, Value: []byte(controlChars)}, {Key: "\xff", Value: []byte{0xff, 0}}} {
		_, err := handlers.Put(s.Context(), "acme", w)
		s.must(err)
	}

	table := s.succeed("state", "list", reactor)
	s.expectPrintable(table)
	s.contains(collapseSpaces(table), "acme order.1001 1 ", "acme (hash ", "acme (base64 /w==) 3 ", "never (base64 /wA=)")
	_, warning := s.exec(0, "", "state", "list", reactor, "--prefix", "k")
	s.contains(warning, "stored as a hash")
	expectEqual(s, "another tenant's", s.succeed("state", "list", reactor, "--tenant", "other"), "no keys\n")
	expectEqual(s, "a long key", s.succeed("state", "get", reactor, long), controlChars)
	expectEqual(s, "a binary key", s.succeed("state", "get", reactor, "/w==", "--key-base64"), "\xff\x00")
	first := runJSON[cli.StateReport](s, "state", "get", reactor, "order.1001")
	expectEqual(s, "the TTL", first.Expires.Sub(first.Written), time.Hour)

	for args, want := range map[string]string{
		"put %s order.1001 v --revision 0": "not at revision 0", "put %s k v --tenant other": "never read", "put %s k": "--file",
		"put %s k --file -": "is empty", "put %s k v --ttl 0s": "1s to 365d", "delete %s absent": "no key", "get %s": "REACTOR KEY",
	} {
		s.contains(s.fail(strings.Fields("state "+fmt.Sprintf(args, reactor))...), want)
	}
	_, warning = s.exec(0, "\x00\xfe\n", "state", "put", reactor, "order.1001", "--file", "-", "--revision", "1")
	s.contains(warning, "had a TTL")
	entry, err := handlers.Get(s.Context(), "acme", "order.1001")
	s.must(err)
	expectEqual(s, "what the handler reads", string(entry.Value), "\x00\xfe\n")
	s.succeed("state", "delete", reactor, long)
	_, err = handlers.Get(s.Context(), "acme", long)
	expectEqual(s, "a deleted key", err, error(abi.CodeNotFound))
	p.stop()

	s.contains(s.shell(s.snippets("docs/commands.md", "State", "sh")[0]), "captured", "deleted")
}
