//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// cartReminder takes the wait.
const cartReminder = `
[[reactor]]
name = "cart-reminder"
source = "plugins/cart-reminder"
max_deliver = 1
filters = ["cart.*.item-added", "order.*.order-placed"]
timers = true
allow_read = ["cart.*.email-entered"]
allow_publish = ["mail.send"]
config = { wait = %q }
`

func TestCartReminderEndToEnd(t *testing.T) {
	const module = "plugins/cart-reminder.wasm"
	entered := func(cart string) string {
		return fmt.Sprintf(`{"entity":%q,"type":"email-entered","data":{"email":"%[1]s@example.com"}}`, cart)
	}
	filled := func(cart string) string {
		return entered(cart) + fmt.Sprintf(`{"entity":%q,"type":"item-added"}`, cart)
	}
	s := newWorkdir(t, base+fmt.Sprintf(cartReminder, "1s"))
	s.linkExamples("cart-reminder")
	// These are stored together, so the order comes before the timer of cart.1 falls due.
	s.write("events.jsonl", filled("cart.1")+`{"entity":"order.1","type":"order-placed","data":{"cart":"cart.1"}}`+filled("cart.2"))
	p := s.start("--publish", "events.jsonl")

	// No stream takes the mail yet, so the one reminder becomes a dead letter.
	letter := s.awaitDeadLetters("cart-reminder", 1)[0]
	expectEqual(s, "entity", letter.Event.Entity, "cart.2")
	shown := s.succeed("dlq", "show", "cart-reminder", idOf(letter), "--json")
	mails, err := p.jetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "MAIL", Subjects: []string{"mail.>"}})
	s.must(err)
	s.succeed("dlq", "redrive", "cart-reminder", idOf(letter))
	p.await("ack", "entity", "cart.2", "type", "reminder-due")
	s.exec(0, filled("cart.3"), "publish")
	p.await("ack", "entity", "cart.3", "type", "reminder-due")
	s.expectStored(mails, 2)
	var ids []string
	for i, cart := range []string{"cart.2", "cart.3"} {
		mail, err := mails.GetMsg(t.Context(), uint64(i+1))
		s.must(err)
		expectEqual(s, "mail", string(mail.Data), fmt.Sprintf(`{"to":"%s@example.com","template":"cart-reminder","cart":%[1]q}`, cart))
		ids = append(ids, mail.Header.Get(jetstream.MsgIDHeader))
	}
	p.stop()

	// As a case, the dead letter publishes under the same ID. It is a timer, so its history has
	// events of any sequence.
	s.runCases(0, fmt.Sprintf(`{"history":[{"sequence":9000,%s],"expect":{"publishes":[{"headers":{"Nats-Msg-Id":%q}}]},%s`, entered("cart.2")[1:], ids[0], shown[1:]), module)

	s.write("host.toml", base+fmt.Sprintf(cartReminder, "24h"))
	out, _ := s.exec(0, s.snippets("docs/testing.md", "Timers", "json")[0], "test", module, "-")
	expectEqual(s, "output", out, s.snippets("docs/testing.md", "Timers", "text")[0])
}
