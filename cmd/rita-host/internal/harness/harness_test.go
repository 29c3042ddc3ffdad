package harness

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
)

func TestErrorsNameTheLineAndTheFix(t *testing.T) {
	for keys, want := range map[string]string{
		`"expects":{}`:                                          `nearest known one is "expect"`,
		`"expect":{"emit":[]}`:                                  `expect: unknown key "emit"; the nearest known one is "emits"`,
		`"expect":{"Status":"nak"}`:                             `nearest known one is "status"`,
		`"expect":{"emits":[{},{"typ":"a"}]}`:                   `expect: emits: entry 2: unknown key "typ"; the nearest known one is "type"`,
		`"expect":{"requests":[{"header":{}}]}`:                 `nearest known one is "headers"`,
		`"expect":{"logs":[{"mesage":"a"}]}`:                    `nearest known one is "message"`,
		`"http":[{"staus":200}]`:                                `nearest known one is "status"`,
		`"expect":{"status":"nak","status":"ack"}`:              "twice",
		`"expect":{"status":"nack"}`:                            `one of "ack", "nak", "term"`,
		`"expect":{"fault":"crash"}`:                            "or true for any",
		`"expect":{"emits":null}`:                               "must be a list",
		`"expect":{"reason":null}`:                              "must be text",
		`"expect":null`:                                         "must be an object",
		`"expect":{"delay":30}`:                                 `such as "30s"`,
		`"expect":{"logs":[1]}`:                                 "a part of a line",
		`"expect":{"logs":[{"attrs":{"n":1}}]}`:                 `attrs: "n": must be text`,
		`"expect":{"emits":[{"data_base64":"!"}]}`:              "base64",
		`"http":{"status":200}`:                                 "must be a list",
		`"http":[{"status":"200"}]`:                             "from 200 to 599, with no quotes",
		`"http":[{"body":{}}]`:                                  `under "json"`,
		`"http":[{"body":"a","json":1}]`:                        "keep one",
		`"http":[{"error":"reset","status":500}]`:               "no response",
		`"timer":true,"sequence":1`:                             "has no sequence",
		`"history":[{"entity":"a.1"}]`:                          "history: entry 1: the event has no type",
		`"history":[{"entity":"a.1","type":"t","timer":true}]`:  "in no history",
		`"calls":[{"text":{}}]`:                                 `under "data"`,
		`"calls":[{"no_responders":true,"data":1}]`:             "no reply",
		`"calls":[{"no_responders":true,"error":"a"}]`:          "keep one",
		`"expect":{"timers":[{"after":"1s","cancelled":true}]}`: "after: a cancelled timer has only",
		`"expect":{"fired":[{"time":"noon"}]}`:                  "RFC 3339",
		`"expect":{"publishes":[{"body":""}]}`:                  `unknown key "body"`,
		`"attempt":0`:                                           "from 1 to",
		`"cause":"rejected","event":{"entity":"a.1"}`:           `unknown key "entity"`,
	} {
		_, err := ReadCases(strings.NewReader("\n" + `{"entity":"order.1","type":"t",` + keys + "}"))
		if err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line 2 and %q", keys, err, want)
		}
	}
}

func TestErrorsOfABatchNameTheEventAndTheFix(t *testing.T) {
	const event = `{"entity":"order.1","type":"t"`
	for keys, want := range map[string]string{
		`[]`:                                  "list 1 to 10000",
		`{}`:                                  "must be a list",
		`[1]`:                                 "entry 1: must be an object",
		`[` + event + `}],"entity":"order.1"`: `unknown key "entity"`,
		`[` + event + `},` + event + `,"http":[]}]`:    `entry 2: http: applies to the whole batch`,
		`[` + event + `,"expect":{"emits":[]}}]`:       `emits: applies to the whole batch`,
		`[` + event + `,"batch":[]}]`:                  `"batch"`,
		`[` + event + `}],"expect":{"status":"rerun"}`: `one of "ack", "nak", "term"`,
		`[{"cause":"undecodable","event":{}}]`:         "reaches no handler",
	} {
		if _, err := ReadCases(strings.NewReader(`{"batch":` + keys + "}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestErrorsOfWaitsAndHistoryNameTheFix(t *testing.T) {
	const event = `{"entity":"order.1","type":"t"`
	for input, want := range map[string]string{
		`{"wait":"1h","expect":{"status":"nak"}}`:                 `entry of "fired"`,
		`{"wait":"1h","expects":{}}`:                              `nearest known one is "expect"`,
		`{"wait":"-1h"}`:                                          "wait: ",
		`{"wait":"1h","type":"t"}`:                                "no entity",
		`{"wait":"1h","history":[{"entity":"order","type":"t"}]}`: "line 1: history: entry 1: entity",
		event + `,"sequence":1,"history":[` + event + `}]}`:       `give it a lower "sequence"`,
	} {
		cases, err := ReadCases(strings.NewReader(input))
		if err == nil {
			err = Complete(cases, config.Reactor{})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

func TestAFileNeedsCasesAndHasALimit(t *testing.T) {
	large := `{"entity":"order.1","type":"t","name":"` + strings.Repeat("x", 250_000) + "\"}\n"
	for input, want := range map[string]string{"": "no cases", "[]": "no cases", strings.Repeat(large, 6): "line 5: the cases are over the limit of 1 MiB"} {
		if _, err := readCases(strings.NewReader(input), 1<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestJSONIsComparedByValue(t *testing.T) {
	long := strings.Repeat("ü", 300)
	for _, c := range []struct{ got, want, differences string }{
		{` { "b":[1.50, -0, 1e2], "a":"\u00e9" }`, `{"a":"é","b":[15E-1,0.0,100]}`, ""},
		{`1e999999999999999999999`, `10e999999999999999999998`, ""},
		{`9007199254740993`, `9007199254740992`, "{.data 9007199254740993 9007199254740992}"},
		{`[-1,10,0.1]`, `[1,1,0.01]`, "{.data[0] -1 1}{.data[1] 10 1}{.data[2] 0.1 0.01}"},
		{`{"a":{"x y":"1"},"b":null}`, `{"a":{"x y":1},"c":[ 2 ]}`, `{.data.a["x y"] "1" 1}{.data.b null nothing}{.data.c nothing [2]}`},
		{`[[],null]`, `[{},false]`, "{.data[0] [] {}}{.data[1] null false}"},
		{`[1,2]`, `[1]`, "{.data [1,2] [1]}"},
		{`{`, `{}`, `{.data "{", which is not JSON {}}`},
		{``, `null`, `{.data "", which is not JSON null}`},
		{`"` + long + `a"`, `"` + long + `b"`, `{.data "…` + long[:shownBefore] + `a" "…` + long[:shownBefore] + `b"}`},
	} {
		d := differences{}
		d.payload("", []byte(c.got), payload{key: "data", bytes: []byte(c.want), isJSON: true})
		got := ""
		for _, difference := range d.found {
			got += fmt.Sprint(difference)
		}
		if got != c.differences {
			t.Errorf("%s against %s: got %s, want %s", c.got, c.want, got, c.differences)
		}
	}
}
