//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

// cProject returns a new project in C.
func cProject(t *testing.T) *workdir {
	s := emptyWorkdir(t)
	language, err := toolchain.Lookup("c")
	s.must(err)
	if err := language.Check(t.Context(), s.dir); errors.As(err, new(*toolchain.MissingError)) {
		skipMissingTool(t, err.Error())
	}
	s.succeed("new", ".", "--lang", "c")
	return s
}

const cEdgeCases = `#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include "rita.h"

int answer(void);
static rita_str from_init;

static int descend(volatile char *above) {
    volatile char frame[4096];
    frame[0] = above[0];
    return frame[0] ? descend(frame) + frame[1] : 0;
}

// This has no default, so -Wswitch would refuse it for a kind that was added later.
static const char *blame(rita_error_kind kind) {
    switch (kind) {
    case RITA_RETRY: case RITA_UNPROCESSABLE: return "handler";
    case RITA_INVALID: case RITA_LIMIT: case RITA_DENIED: case RITA_NOT_FOUND: case RITA_CONFLICT: case RITA_UNAVAILABLE: return "host";
    }
    return "unknown";
}

static rita_error *any(const rita_event *ev) {
    rita_str what = ev->type;
    rita_json json;
    rita_response response;
    assert(!rita_eq(what, "assert"));
    if (rita_eq(what, "abort")) abort();
    if (rita_eq(what, "stack")) return rita_nak("%d", descend(&(char){1}));
    if (rita_eq(what, "memory")) return rita_alloc(SIZE_MAX);
    if (rita_eq(what, "late")) rita_on("later", any);
    if (rita_eq(what, "ttl")) return rita_state_put(what, what, -1, NULL);
    if (rita_eq(what, "timeout")) {
        rita_error *err = rita_call(&(rita_message){.subject = what}, -1, &(rita_reply){0});
        return rita_nak("%s: %s", blame(err->kind), err->reason.ptr);
    }
    if (rita_eq(what, "mark")) {
        rita_mark outer = rita_memory_mark();
        rita_alloc(1 << 20);
        rita_mark inner = rita_memory_mark();
        rita_memory_release(outer);
        rita_memory_release(inner);
    }
    if (rita_eq(what, "copy")) {
        rita_history history = rita_history_open(ev->entity), copy = history;
        rita_history_close(&history);
        rita_history_close(&copy);
    }
    if (rita_eq(what, "parse")) return rita_json_parse(ev->data, &json);
    if (rita_eq(what, "long")) return rita_term("head%2000000s", "");
    if (rita_eq(what, "long-log")) rita_log_info("long", RITA_PAIR("pad", rita_format("%2000000s", "")));
    if (rita_eq(what, "print")) {
        printf("%s %d\n", from_init.ptr, answer());
        printf("second line\n");
        rita_log_info("after");
    }
    if (rita_eq(what, "fetch")) {
        enum { MOST = 8 << 20 };
        RITA_TRY(rita_fetch(&(rita_request){rita_s("PUT"), rita_s("https://api.example.com"), {0}, {rita_alloc(MOST), MOST}}, &response));
        return rita_nak("%zu bytes", response.body.len);
    }
    return RITA_ACK;
}

void rita_init(void) {
    from_init = rita_format("kept");
    rita_on_other(any);
}
`

// These cases are specific to C, so the conformance suite cannot have them.
func TestCHandlerWithLibcAndAtItsLimits(t *testing.T) {
	s := cProject(t)
	s.write("handler.c", cEdgeCases)
	s.write("src/a b/-é.c", "int answer(void) { return ANSWER; }\n")
	s.write("notes/unbuilt.c", "no C at all")
	s.write("compile_flags.txt", "\ufeff-Wall\r\n\r\n-Wextra\r\n-Wpedantic\r\n-Werror\r\n-DANSWER=40 + 2")
	s.edit("host.toml", "# allow_http", "memory = \"24MiB\"\nallow_http")
	s.succeed("build")

	var cases strings.Builder
	for _, c := range [][2]string{
		{"assert", `"expect":{"status":"nak","fault":true,"reason":"any: assertion failed: !rita_eq"}`},
		{"abort", `"expect":{"status":"nak","fault":true}`},
		{"stack", `"expect":{"status":"nak","fault":true,"reason":"out of bounds"}`},
		{"memory", `"expect":{"status":"nak","fault":true,"reason":"out of memory"}`},
		{"late", `"expect":{"status":"nak","fault":true,"reason":"rita_init"}`},
		{"ttl", `"expect":{"status":"nak","reason":"ttl_ms is -1"}`},
		{"timeout", `"expect":{"status":"nak","reason":"host: timeout_ms is -1"}`},
		{"mark", `"expect":{"status":"nak","fault":true,"reason":"take a new one"}`},
		{"copy", `"expect":{"status":"nak","fault":true,"reason":"do not copy it"}`},
		{"parse", `"expect":{"status":"nak","reason":"expected a value at byte 0"}`},
		{"long", `"expect":{"status":"term","reason":"head"}`},
		{"long-log", `"expect":{"logs":[{"message":"long"}]}`},
		{"print", `"expect":{"logs":[{"message":"kept 42"},{"message":"second line"},{"message":"after"}]}`},
		{"fetch", `"http":[{"status":200,"body":"` + strings.Repeat("x", 8<<20) + `"}],"expect":{"status":"nak","reason":"8388608 bytes"}`},
	} {
		fmt.Fprintf(&cases, `{"name":%[1]q,"entity":"order.1","type":%[1]q,%s}`+"\n", c[0], c[1])
	}
	s.write("cases.jsonl", cases.String())
	s.succeed("test", projectModule, "cases.jsonl")
}

func TestCBuildRefusesAHandlerThatCannotStart(t *testing.T) {
	s := cProject(t)
	const head = "#include \"rita.h\"\nrita_error *h(const rita_event *ev) { return RITA_ACK; }\n"
	for source, want := range map[string]string{
		`int main(void) { return 0; }`:                                       "undefined symbol: rita_init",
		`void rita_init(void) {}`:                                            "no handler",
		`void rita_init(void) { rita_on(NULL, h); }`:                         "use rita_on_other",
		`void rita_init(void) { rita_on("twice", h); rita_on("twice", h); }`: "two handlers for event type twice",
	} {
		s.write("handler.c", head+source)
		s.contains(s.fail("build"), want)
	}
	s.must(os.Remove(s.path("handler.c")))
	s.contains(s.fail("build"), "has no .c file")
}

// The wasi-sdk here is the real clang, behind a script that hides one part.
func TestCBuildNamesEachMissingPart(t *testing.T) {
	s := cProject(t)
	clang := needTool(t, os.Getenv("WASI_SDK_PATH")+"/bin/clang", "clang")
	s.env = append(s.env, "WASI_SDK_PATH="+s.path("wasi sdk"))
	s.contains(s.fail("build"), "wasi sdk/bin/clang", "set WASI_SDK_PATH")
	hide := func(flag string) {
		s.write("wasi sdk/bin/script", fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *%s*) echo none;; *) exec %q \"$@\";; esac\n", flag, clang))
		// If this process wrote the file, a parallel test's fork could hold it open, and exec would fail.
		s.in("wasi sdk/bin").shell("install -m 755 script clang")
	}
	for flag, part := range map[string]string{
		"-print-targets": "the target wasm32", "crt1-reactor.o": "wasi-libc", "wasm-ld": "the linker wasm-ld", "libgcc": "compiler-rt",
	} {
		hide(flag)
		s.contains(s.fail("build"), "needs "+part, "apt install")
	}
	hide("nothing-at-all")
	s.succeed("build")
}
