package abi

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"
)

var (
	sampleEvent = Event{
		ID: "i", Entity: "o.1", Type: "t", Tenant: "n", Subject: "s", Codec: "json",
		Time: time.Unix(-1, 2).UTC(), Data: []byte{0, 255}, Meta: map[string]string{"k": "vv"},
		Sequence: 3, Attempt: 4, Redelivered: true,
	}
	sampleLog         = Log{Level: LevelDebug, Message: "m", Attrs: []Pair{{"k", "v"}, {"k", ""}}}
	sampleExplanation = Explanation{Reason: "busy", Delay: 1500 * time.Millisecond}
)

type framed[T any] interface {
	*T
	AppendFrame([]byte) []byte
	ParseFrame([]byte) error
}

func wantParsed[T any, P framed[T]](t *testing.T, frame []byte, want T) {
	t.Helper()
	var got T
	if err := P(&got).ParseFrame(frame); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%q gave %+v, %v; want %+v", frame, got, err, want)
	}
}

func wantWireFormat[T any, P framed[T]](t *testing.T, value T, frame string) {
	t.Helper()
	if got := P(&value).AppendFrame(nil); string(got) != frame {
		t.Errorf("got  %q\nwant %q", got, frame)
	}
	const unknown = "\xc8\x02\x00\x00\x00??"
	wantParsed[T, P](t, []byte(frame), value)
	wantParsed[T, P](t, []byte(unknown+frame+unknown), value)
}

// Guests in other languages depend on these very bytes.
func TestWireFormat(t *testing.T) {
	wantWireFormat(t, sampleEvent, "\x01\x01\x00\x00\x00i"+
		"\x02\x03\x00\x00\x00o.1"+
		"\x03\x01\x00\x00\x00t"+
		"\x04\x01\x00\x00\x00n"+
		"\x05\x01\x00\x00\x00s"+
		"\x06\x04\x00\x00\x00json"+
		"\x07\x08\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff"+
		"\x08\x08\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00"+
		"\x0b\x08\x00\x00\x00\x03\x00\x00\x00\x00\x00\x00\x00"+
		"\x0c\x08\x00\x00\x00\x04\x00\x00\x00\x00\x00\x00\x00"+
		"\x0d\x08\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00"+
		"\x0a\x07\x00\x00\x00\x01\x00\x00\x00kvv"+
		"\x09\x02\x00\x00\x00\x00\xff")
	wantWireFormat(t, sampleLog, "\x01\x08\x00\x00\x00\xfc\xff\xff\xff\xff\xff\xff\xff"+
		"\x02\x01\x00\x00\x00m"+
		"\x03\x06\x00\x00\x00\x01\x00\x00\x00kv"+
		"\x03\x05\x00\x00\x00\x01\x00\x00\x00k")
	wantWireFormat(t, sampleExplanation, "\x01\x04\x00\x00\x00busy"+
		"\x02\x08\x00\x00\x00\xdc\x05\x00\x00\x00\x00\x00\x00")

	wantWireFormat(t, Event{Time: time.Unix(0, 0).UTC()}, "")
	wantWireFormat(t, Log{}, "")
	wantWireFormat(t, Explanation{}, "")
}

func TestFieldsComeInAnyOrder(t *testing.T) {
	frame := appendField(nil, tagEventID, "i")
	frame = appendField(frame, tagEventData, "d")
	frame = appendPair(frame, tagEventMeta, "k", "v")
	frame = appendField(frame, tagEventType, "t")
	wantParsed(t, frame, Event{ID: "i", Data: []byte("d"), Meta: map[string]string{"k": "v"}, Type: "t", Time: time.Unix(0, 0).UTC()})
}

func TestMalformedFrames(t *testing.T) {
	for frame, want := range map[string]error{
		"\x01":                                  errFieldCut,
		"\x01\x02\x00\x00\x00x":                 errFieldCut,
		"\x01\xff\xff\xff\xffx":                 errFieldCut,
		"\x0b\x01\x00\x00\x00x":                 errBadNumber,
		"\x0a\x01\x00\x00\x00x":                 errBadPair,
		"\x0a\x05\x00\x00\x00\x02\x00\x00\x00k": errBadPair,
	} {
		if err := new(Event).ParseFrame([]byte(frame)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", frame, err, want)
		}
	}
}

func TestDelayTravelsInMilliseconds(t *testing.T) {
	const longest = math.MaxInt64 - math.MaxInt64%time.Millisecond
	for sent, want := range map[time.Duration]time.Duration{
		-time.Second: 0, 1: time.Millisecond, time.Millisecond: time.Millisecond,
		time.Millisecond + 1: 2 * time.Millisecond, math.MaxInt64: longest,
	} {
		wantParsed(t, (&Explanation{Delay: sent}).AppendFrame(nil), Explanation{Delay: want})
	}
}

func TestOnlyDataSharesTheFrame(t *testing.T) {
	frame := sampleEvent.AppendFrame(nil)
	var got Event
	if err := got.ParseFrame(frame); err != nil {
		t.Fatal(err)
	}
	clear(frame)
	want := sampleEvent
	want.Data = []byte{0, 0}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// FuzzParseFrame checks that no frame panics a decoder, and that what one
// accepts survives being sent again.
func FuzzParseFrame(f *testing.F) {
	f.Add(sampleEvent.AppendFrame(nil))
	f.Add(sampleLog.AppendFrame(nil))
	f.Add(sampleExplanation.AppendFrame(nil))
	f.Add(appendField(appendHeader(nil, tagEventData, 0), tagEventID, "late"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var ev Event
		if ev.ParseFrame(slices.Clone(frame)) == nil {
			if len(ev.Data) == 0 {
				ev.Data = nil // an empty field is left out
			}
			wantParsed(t, ev.AppendFrame(nil), ev)
		}
		var line Log
		if line.ParseFrame(frame) == nil {
			wantParsed(t, line.AppendFrame(nil), line)
		}
		var explanation Explanation
		if explanation.ParseFrame(frame) == nil {
			wantParsed(t, explanation.AppendFrame(nil), explanation)
		}
	})
}
