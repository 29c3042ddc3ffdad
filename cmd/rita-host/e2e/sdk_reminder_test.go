//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
	"github.com/rita-host/rita-host/host/plugin"
)

// pastNotes is a batch handler to add to the manual's reminder. For each event it reads the
// history up to the first event if the type is "first", and otherwise to the end. It skips
// malformed events, and Naks with the total length of the others' notes.
var pastNotes = map[string]string{
	"rust": `
rita_sdk::batch_handler!(|batch| {
    for (i, ev) in batch.events.iter().enumerate() {
        let mut size = 0;
        for past in batch.history(i, ev.entity).take(if ev.kind == "first" { 1 } else { usize::MAX }) {
            size += past?.event().json().and_then(|data| data.get("note")?.text()).map_or(0, |note| note.len());
        }
        batch.fail(i, rita_sdk::Error::retry(size));
    }
    Ok(())
});`,
	"c": `
static rita_error *past_notes(const rita_batch *batch) {
    for (size_t i = 0; i < batch->len; i++) {
        size_t size = 0;
        rita_history history = rita_batch_history_open(batch, i, batch->events[i].entity);
        for (rita_mark mark = rita_memory_mark();; rita_memory_release(mark)) {
            const rita_event *past;
            rita_json data;
            rita_str note;
            RITA_TRY(rita_history_next(&history, &past));
            if (!past) break;
            if (!rita_json_event(past, &data) && !rita_json_text(rita_json_get(data, "note"), &note)) size += note.len;
            if (rita_eq(batch->events[i].type, "first")) break;
        }
        // A handler's return must free the last one.
        if (i + 1 < batch->len) rita_history_close(&history);
        rita_batch_fail(batch, i, rita_nak("%zu", size));
    }
    return RITA_ACK;
}
__attribute__((constructor)) static void add_past_notes(void) { rita_on_batch(past_notes); }`,
	"assemblyscript": `
import { nak, onBatch } from "./rita-sdk";
onBatch((batch) => {
  for (let i = 0; i < batch.events.length; i++) {
    let size = 0;
    for (const past = batch.history(i, batch.events[i].entity); past.next(); ) {
      const data = past.value.json();
      const note = data.get("note").text();
      if (!data.failure) size += note.length;
      if (batch.events[i].type == "first") break;
    }
    batch.fail(i, nak(size.toString()));
  }
  return null;
});`,
	"typescript": `
import { onBatch, Unprocessable } from "rita-sdk";
onBatch(async (batch) => {
  for (const event of batch.events) {
    let size = 0;
    for await (const past of batch.history<{ note: string }>(event, event.entity)) {
      try {
        size += past.data.note.length;
      } catch (error) {
        if (!(error instanceof Unprocessable)) throw error;
      }
      if (event.type === "first") break;
    }
    batch.fail(event, size);
  }
});`,
}

const (
	reminderMemory = 8 << 20
	// pageEvents is the size of a full page, after which the last page is empty.
	pageEvents = 64
	noteSize   = 4000
)

// cartServices stands for all that a reminder talks to, and records what it was asked.
type cartServices struct {
	length    uint64 // of every history
	malformed bool   // every second event is
	breaksAt  uint64 // the sequence that cannot be read, or 0
	reply     *abi.Message

	pages    int
	request  string
	timers   []abi.TimerChange
	messages []*abi.Message
}

func (c *cartServices) History(_ context.Context, _ *abi.Event, entity string, _ []string, after uint64) iter.Seq2[*abi.Event, error] {
	c.pages++
	item := []byte(`{"cents":3,"note":"` + strings.Repeat("x", noteSize) + `"}`)
	return func(yield func(*abi.Event, error) bool) {
		for sequence := after + 1; sequence <= c.length; sequence++ {
			if sequence == c.breaksAt {
				yield(nil, errors.New("the stream is offline"))
				return
			}
			past := &abi.Event{ID: "not UTF-8: \xff", Entity: entity, Type: "item-added", Data: item, Sequence: sequence}
			if c.malformed && sequence%2 == 0 {
				past.Data = item[1:]
			}
			if !yield(past, nil) {
				return
			}
		}
	}
}

func (c *cartServices) call(_ context.Context, request *abi.Message) (*abi.Message, error) {
	if c.request = request.Subject + " " + string(request.Data); c.reply == nil {
		return nil, abi.CodeNoResponders
	}
	return c.reply, nil
}

func (c *cartServices) ChangeTimers(_ context.Context, changes ...abi.TimerChange) error {
	c.timers = append(c.timers, changes...)
	return nil
}

func (c *cartServices) Publish(_ context.Context, messages ...*abi.Message) error {
	c.messages = append(c.messages, messages...)
	return nil
}

func TestManualsReminderHandlers(t *testing.T) {
	eachLanguage(t, func(s *workdir, language *toolchain.Language) {
		fence, hasPage := pageFences[language.Name]
		if !hasPage {
			return
		}
		s.succeed("new", ".", "--lang", language.Name)
		s.write(language.Handler, s.snippets("docs/"+language.Name+".md", "Timers, history and NATS", fence)[0]+pastNotes[language.Name])
		s.succeed("build", ".")
		cart := &cartServices{}
		guest, err := plugin.Load(s.Context(), []byte(s.content(projectModule)), plugin.Config{
			Memory: reminderMemory, Timeout: waitLimit, Concurrency: 1, Logger: slog.New(slog.DiscardHandler),
			Grants: plugin.Grants{
				Timers: cart, AllowRead: []string{"cart"}, History: cart,
				AllowPublish: []string{"mail.>"}, Publisher: cart, AllowCall: []string{"offers.*"}, Call: cart.call,
			},
		})
		s.must(err)
		defer guest.Close()

		expectReminderTimers(s, guest, cart)
		expectReminderMail(s, guest, cart)
		expectBoundedHistory(s, guest, cart)
	})
}

func expectReminderTimers(s *workdir, guest *plugin.Plugin, cart *cartServices) {
	added := time.Date(2026, 1, 31, 12, 0, 0, 250e6, time.UTC)
	for _, eventType := range []string{"item-added", "order-placed"} {
		s.must(guest.Handle(s.Context(), &abi.Event{Entity: "cart.1", Type: eventType, Time: added}))
	}
	if len(cart.timers) != 2 || cart.timers[1].Key != "cart.1" || cart.timers[1].Event != nil {
		s.Fatalf("changed the timers %+v; want cart.1 set and cancelled", cart.timers)
	}
	if set, ev := cart.timers[0], cart.timers[0].Event; set.Key != "cart.1" || ev.Entity != "cart.1" || ev.Type != "reminder-due" || !ev.Time.Equal(added.Add(24*time.Hour)) {
		s.Errorf("set %s to %+v; want cart.1 to be reminded after a day", set.Key, ev)
	}
}

func expectReminderMail(s *workdir, guest *plugin.Plugin, cart *cartServices) {
	offer := &abi.Message{Data: []byte("10% off")}
	serviceError := func(code string) *abi.Message {
		return &abi.Message{Header: map[string][]string{"Nats-Service-Error-Code": {code}, "Nats-Service-Error": {"no offer"}}}
	}
	for _, c := range []struct {
		cart                  cartServices
		request, mail, reason string
	}{
		{cartServices{length: 2 * pageEvents, reply: offer}, "offers.get 384", "mail.send [cart.1] 10% off", ""},
		{cartServices{reply: serviceError("404")}, "offers.get 0", "", ""},
		{cartServices{length: 1, reply: serviceError("500")}, "offers.get 3", "", "the service replied with the error 500: no offer"},
		{cartServices{length: 1}, "offers.get 3", "", "no responders"},
		{cartServices{length: 2 * pageEvents, breaksAt: pageEvents + 2}, "", "", "the stream is offline"},
	} {
		*cart = c.cart
		err := guest.Handle(s.Context(), &abi.Event{Entity: "cart.1", Type: "reminder-due", Timer: true})
		if c.reason == "" {
			s.must(err)
		} else {
			s.contains(nakReason(s, err), c.reason)
		}
		var mail string
		for _, msg := range cart.messages {
			mail += fmt.Sprintf("%s %v %s", msg.Subject, msg.Header["Cart"], msg.Data)
		}
		if cart.request != c.request || mail != c.mail {
			s.Errorf("called %q and published %q; want %q and %q", cart.request, mail, c.request, c.mail)
		}
	}
}

// expectBoundedHistory reads more than the instance's memory in each way, so that a leak ends in
// a fault, and counts the pages that the guest asks for.
func expectBoundedHistory(s *workdir, guest *plugin.Plugin, cart *cartServices) {
	const pages = 2 * reminderMemory / (pageEvents * noteSize)
	const length = pages * pageEvents
	for _, c := range []struct {
		eventType             string
		batches, events       int
		wantPages, wantLength int
	}{
		{"all", 1, 1, pages + 1, length / 2 * noteSize},
		{"first", 1, pages, pages, noteSize},
		{"first", pages, 1, pages, noteSize},
	} {
		*cart = cartServices{length: length, malformed: true}
		for range c.batches {
			batch := &abi.Batch{}
			for range c.events {
				batch.Events = append(batch.Events, &abi.Event{Entity: "cart.1", Type: c.eventType})
			}
			s.must(guest.HandleBatch(s.Context(), batch))
			if got := nakReason(s, batch.Err(c.events-1)); got != fmt.Sprint(c.wantLength) {
				s.Fatalf("%+v: read %s bytes of notes", c, got)
			}
		}
		if cart.pages != c.wantPages {
			s.Errorf("%+v: read %d pages", c, cart.pages)
		}
	}
}

func nakReason(s *workdir, err error) string {
	var failure *abi.Failure
	if !errors.As(err, &failure) || failure.Fault != "" || abi.StatusOf(err) != abi.Nak {
		s.Fatalf("got %v; want a Nak and no fault", err)
	}
	return failure.Reason
}
