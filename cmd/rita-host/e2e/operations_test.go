//go:build unix

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
	"github.com/rita-host/rita-host/internal/natstest"
)

const operations = "docs/operations.md"

// shop has reactors that between them use everything that a host stores.
const shop = `
[[store]]
name = "orders"
[defaults]
max_deliver = 1
[[reactor]]
name = "counter"
module = "effects.wasm"
filters = ["*.*.count", "*.*.relay", "*.*.remind"]
order = "entity"
max_ack_pending = 8
kv = true
allow_emit = ["*.*.relayed"]
schedule = "@yearly"` + reminderGrants + `
[[reactor]]
name = "mail"
filters = ["*.*.count"]
`

const embeddedShop = "[nats]\nlisten = '127.0.0.1:0'\n" + shop

var replicatedShop = replicated(shop)

func (s *workdir) writeShopModules() {
	wasm, err := toolchain.Go.Build(s.Context(), "testdata/effects", toolchain.Options{})
	s.must(err)
	s.write("effects.wasm", string(wasm))
	s.write("plugins/mail.wasm", s.guest("term"))
	s.write("fixed.wasm", s.guest("ack"))
}

// createStoredData stores progress, state, a timer, a dead letter, a deployed module and a
// pending event.
func (s *workdir) createStoredData() {
	s.writeShopModules()
	p := s.start()
	s.succeed("publish", "--entity", "order.1", "--type", "count")
	p.await("ack", "reactor", "counter")
	p.await("term", "reactor", "mail")
	s.exec(0, remindIn("order.3", "1h"), "publish")
	p.await("ack", "entity", "order.3")
	s.succeed("deploy", "mail", "fixed.wasm")
	p.stop()
	s.succeed("publish", "--entity", "order.2", "--type", "count")
}

func (s *workdir) expectStoredData() {
	p := s.start()
	p.await("seen <order.1><order.2>.")
	p.await("ack", "reactor", "mail", "entity", "order.2")
	p.expectCount(0, "", "entity", "order.1")
	p.expectCount(0, "stored data is lost")
	s.contains(collapseSpaces(s.succeed("reactor", "info", "counter")), "timers waiting 1")
	s.succeed("dlq", "redrive", "mail", "--all", "--yes")
	p.await("ack", "reactor", "mail", "entity", "order.1")
	p.stop()
}

func TestBackupOfTheDataDirectory(t *testing.T) {
	s := newWorkdir(t, embeddedShop)
	s.createStoredData()
	s.shell(s.snippets(operations, "Backup and restore", "sh")[0])
	s.expectStoredData()
}

// startCluster starts a cluster with these lines in each server's file.
func startCluster(s *workdir, conf string) (url string) {
	s.write("nats.conf", conf)
	opts, err := server.ProcessConfigFile(s.path("nats.conf"))
	s.must(err)
	return natstest.RunCluster(s.T, func(o *server.Options) { o.Users = opts.Clone().Users }).URL()
}

func TestFromEmbeddedToACluster(t *testing.T) {
	const heading = "From embedded to a cluster"
	s := newWorkdir(t, embeddedShop)
	needTool(t, "nats")
	s.createStoredData()
	url := startCluster(s, "debug: false")

	s.write("move.toml", s.snippets(operations, heading, "toml")[0])
	mover := s.launch(s.command("run", "move.toml"))
	mover.await("ready")
	s.env = []string{"CLUSTER=" + url, "XDG_CONFIG_HOME=" + t.TempDir()}
	s.abandonRestore(url)
	steps := s.snippets(operations, heading, "sh")
	output := s.shell(steps[0])
	s.contains(output, "NOT RESTORED: ES_orders")
	for _, failed := range regexp.MustCompile(`NOT RESTORED: (\S+)`).FindAllStringSubmatch(output, -1) {
		s.eventually("a restore of "+failed[1], func() bool {
			return s.script(t.Context(), "set +e; stream="+failed[1]+"\n"+steps[1]).Run() == nil
		})
	}
	mover.stop()

	s.must(os.RemoveAll(s.path(".rita-host")))
	s.write("host.toml", fmt.Sprintf("[nats]\nurl = %q\n", url)+replicatedShop)
	s.expectStoredData()
	s.expectAllDocumentedAndReplicated(url)
}

// abandonRestore acts as a restore whose first chunk finds no responders, as when
// the server's reply reaches its node before the subscription does.
func (s *workdir) abandonRestore(url string) {
	conn, err := nats.Connect(url)
	s.must(err)
	defer conn.Close()
	reply, err := conn.Request("$JS.API.STREAM.RESTORE.ES_orders", []byte(`{"config":{"name":"ES_orders","storage":"file","num_replicas":3}}`), waitLimit)
	s.must(err)
	s.contains(string(reply.Data), `"deliver_subject":"$JS.`)
}

func (s *workdir) expectAllDocumentedAndReplicated(url string) {
	conn, err := nats.Connect(url)
	s.must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	s.must(err)
	_, documented, _ := strings.Cut(s.repoFile(operations), "## What is stored")
	expectKeys := func(metadata map[string]string) {
		for key := range metadata {
			if !strings.HasPrefix(key, "_nats.") {
				s.contains(documented, "`"+key+"`")
			}
		}
	}
	kind, streams := regexp.MustCompile(`ES_|rita-host_[a-z]+`), 0
	for info := range js.ListStreams(s.Context()).Info() {
		streams++
		s.contains(documented, "`"+kind.FindString(info.Config.Name))
		expectKeys(info.Config.Metadata)
		if info.Config.Replicas != 3 || info.Config.Name != "ES_orders" && info.Config.Metadata["rita-host.format"] != "1" {
			s.Errorf("%s has %d replicas and the metadata %v", info.Config.Name, info.Config.Replicas, info.Config.Metadata)
		}
		stream, err := js.Stream(s.Context(), info.Config.Name)
		s.must(err)
		for consumer := range stream.ListConsumers(s.Context()).Info() {
			expectKeys(consumer.Config.Metadata)
			if consumer.Config.Durable != "" && len(consumer.Cluster.Replicas) != 2 {
				s.Errorf("%s has %d followers", consumer.Name, len(consumer.Cluster.Replicas))
			}
		}
	}
	if streams != 6 {
		s.Errorf("%d streams", streams)
	}
}

func TestDocumentedPermissionsSuffice(t *testing.T) {
	s := newWorkdir(t, "")
	s.writeShopModules()
	conf := strings.Replace(s.snippets(operations, "Permissions", "conf")[0], "users: [", "users: [{ user: mail, password: $MAIL_PASSWORD }", 1)
	url := startCluster(s, regexp.MustCompile(`\$\w+_PASSWORD`).ReplaceAllString(conf, secret))
	s.env = []string{"HOST_PASSWORD=" + secret}
	for _, role := range []string{"host", "deployer", "publisher"} {
		login := strings.NewReplacer("nats://127.0.0.1:4222", url, "host", role).Replace(s.snippets(operations, "Permissions", "toml")[0])
		s.write(role+".toml", login+adminTable+replicatedShop)
	}
	as := func(role string, args ...string) string {
		s.Helper()
		stdout, stderr := s.exec(0, "", append(args, "-c", role+".toml")...)
		if strings.Contains(stderr, "Violation") {
			s.Errorf("%s %s: %s", role, args, stderr)
		}
		return stdout
	}

	p := s.start()
	s.write("events.jsonl", `{"entity":"order.1","type":"count"}`+"\n"+`{"entity":"order.1","type":"relay"}`)
	as("publisher", "publish", "events.jsonl")
	p.awaitNth(2, "ack", "reactor", "counter")
	p.await("term", "reactor", "mail")
	s.eventually("the metrics from JetStream", func() bool {
		return strings.Contains(p.withAdmin().get("/metrics").body, `rita_host_dead_letters{reactor="mail"} 1`)
	})
	mails := s.startMailService(s.jetStreamAt(strings.ReplaceAll(url, "//", "//mail:"+secret+"@")))
	s.write("events.jsonl", remindIn("order.2", "1h")+remindIn("order.2", "0s"))
	as("publisher", "publish", "events.jsonl")
	expectEqual(s, "the mail", string(mails.await(1).Data), "remind at 1950")
	as("deployer", "deploy", "mail", "plugins/mail.wasm")
	as("deployer", "deploy", "mail", "fixed.wasm")
	s.contains(as("host", "dlq", "list", "mail"), "order.1")
	s.contains(as("host", "dlq", "list"), "mail")
	s.contains(as("host", "events", "--entity", "order.1", "--since", "1h"), "dead-lettered")
	for _, command := range []string{"put counter k v", "list counter", "get counter k", "delete counter k"} {
		as("host", strings.Fields("state "+command)...)
	}
	as("host", "dlq", "redrive", "mail", "--all", "--yes")
	p.await("ack", "reactor", "mail")
	as("deployer", "rollback", "mail")
	as("deployer", "history", "mail")
	as("host", "try", "mail", "plugins/mail.wasm")
	as("host", "try", "counter", "effects.wasm")
	for _, command := range []string{"list", "pause mail", "info mail", "info counter", "resume mail", "replay mail --from all --yes", "create extra", "update extra --max-deliver 2 --timers true", "delete extra --yes"} {
		as("host", strings.Fields("reactor "+command)...)
	}
	p.awaitNth(2, "term", "reactor", "mail")
	as("host", "dlq", "purge", "mail", "--all", "--yes")
	as("deployer", "deploy", "mail", "--clear")
	p.stop()
	p.expectCount(0, "", "error", "Violation")

	for subject, role := range map[string]string{
		"$JS.API.CONSUMER.MSG.NEXT.ES_orders.mail": "publisher", "$ES.orders.order.1.count": "deployer",
		"$KV.rita-host_deployments.x": "host", "$JS.API.STREAM.PURGE.OBJ_rita-host_modules": "host",
	} {
		conn, err := nats.Connect(url, nats.UserInfo(role, secret), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		s.must(err)
		defer conn.Close()
		s.must(conn.Publish(subject, nil))
		s.must(conn.Flush())
		s.contains(fmt.Sprint(conn.LastError()), "Permissions Violation")
	}
}

func TestSystemdUnit(t *testing.T) {
	s := newWorkdir(t, "")
	needTool(t, "systemd-analyze")
	unit := strings.NewReplacer("/usr/local/bin/rita-host", binary, "/bin/kill", "/bin/true").Replace(s.snippets(operations, "systemd", "ini")[0])
	s.write("rita-host.service", unit)
	if complaints := s.shell("systemd-analyze verify ./rita-host.service"); complaints != "" {
		t.Error(complaints)
	}
}
