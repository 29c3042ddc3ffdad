//go:build unix

package e2e

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/cli"
)

// reminderGrants lets the effects guest go from a "remind" event through a timer, history and a call to a publish.
const reminderGrants = `
timers = true
allow_read = ["order"]
allow_call = ["prices.*"]
allow_publish = ["mail.>"]
`

func remindIn(entity, wait string) string {
	return fmt.Sprintf(`{"entity":%q,"type":"remind","data":%q}`+"\n", entity, wait)
}

// mailService is what a reminder needs. Its price is the traceparent of the call, or else 1950.
type mailService struct {
	*workdir
	stream jetstream.Stream
}

func (s *workdir) startMailService(js jetstream.JetStream) mailService {
	s.Helper()
	stream, err := js.CreateStream(s.Context(), jetstream.StreamConfig{Name: "MAIL", Subjects: []string{"mail.>"}})
	s.must(err)
	_, err = js.Conn().Subscribe("prices.*", func(msg *nats.Msg) { _ = msg.Respond([]byte("1950" + msg.Header.Get("traceparent"))) })
	s.must(err)
	s.must(js.Conn().Flush())
	return mailService{s, stream}
}

func (m mailService) await(sequence uint64) (mail *jetstream.RawStreamMsg) {
	m.Helper()
	m.eventually("a mail", func() bool {
		mail, _ = m.stream.GetMsg(m.Context(), sequence)
		return mail != nil
	})
	return mail
}

func TestTimerOutlastsAKillAndItsTraceRunsThroughCallAndPublish(t *testing.T) {
	s := newWorkdir(t, base+declare("reminder", "module = 'effects.wasm'", reminderGrants))
	s.writeShopModules()
	var collected traces
	sink := httptest.NewServer(&collected)
	t.Cleanup(sink.Close)
	s.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + sink.URL}
	p := s.start()
	traced := strings.Replace(remindIn("order.1", "2s"), "{", `{"meta":{"traceparent":"00-`+traceID+"-"+parentID+`-01"},`, 1)
	s.exec(0, remindIn("order.2", "9000h")+traced, "publish")
	p.awaitNth(2, "ack")
	s.must(p.cmd.Process.Kill())
	p.expectExit(-1)

	s.edit("host.toml", `backoff = ["1h"]`, `backoff = ["50ms"]`+"\nack_wait = '1s'")
	p = s.start()
	s.contains(p.await("nak", "timer", "true")["reason"], "prices.quote", "no responders")
	mail := s.startMailService(p.jetStream()).await(1)
	p.await("ack", "timer", "true", "entity", "order.1")
	s.contains(string(mail.Data), "remind at 195000-"+traceID)
	s.contains(mail.Header.Get("traceparent"), traceID)
	expectEqual(s, "the depth", mail.Header.Get("cause-depth"), "1")
	s.expectStored(p.orders(), 2)

	timers := runJSON[cli.ReactorReport](s, "reactor", "info", "reminder").Timers
	if timers.Waiting != 1 || time.Until(timers.Next).Round(time.Hour) != 9000*time.Hour {
		t.Errorf("timers: %+v", timers)
	}
	s.contains(collapseSpaces(s.succeed("reactor", "info", "reminder")), "timers waiting 1", "next timer "+timers.Next.Format(time.DateOnly))
	p.stop()
	s.contains(collected.exported(), `name:"request"`)
}

func TestScheduleAloneTicksOnceForTwoHosts(t *testing.T) {
	s := newWorkdir(t, "")
	url := externalServer(t, &server.Options{JetStream: true}).ClientURL()
	s.write("host.toml", fmt.Sprintf("[nats]\nurl = %q\n[[store]]\nname = 'orders'\n", url)+
		declare("report", `schedule = "@every 1s"`, "max_deliver = 1", "max_ack_pending = 4")+
		declare("nightly", `schedule = "0 2 * * *"`, `time_zone = "Asia/Tokyo"`, "max_deliver = 1", "module = 'plugins/report.wasm'"))
	s.write("plugins/report.wasm", s.guest("term"))
	first, second := s.start(), s.start()
	s.publish("order.1")
	var letters []cli.DeadLetterReport
	s.eventually("three ticks", func() bool {
		letters = runJSON[[]cli.DeadLetterReport](s, "dlq", "list", "report")
		return len(letters) >= 3
	})
	expectEqual(s, "the nightly tick", runJSON[cli.ReactorReport](s, "reactor", "info", "nightly").Timers.NextTick.Format(time.TimeOnly), "17:00:00")
	s.contains(collapseSpaces(s.succeed("reactor", "info", "nightly")), "filters $none", "schedule 0 2 * * *", "next tick")

	s.edit("host.toml", `schedule = "@every 1s"`, "")
	s.eventually("the refusal", func() bool {
		return strings.Contains(s.succeed("reactor", "info", "report"), "it would get every event")
	})
	first.stop()
	second.stop()
	seen := map[string]bool{}
	for _, letter := range runJSON[[]cli.DeadLetterReport](s, "dlq", "list", "report") {
		if letter.Event.Type != "tick" || seen[letter.Event.ID] {
			t.Errorf("got %+v", letter.Event)
		}
		seen[letter.Event.ID] = true
	}
}
