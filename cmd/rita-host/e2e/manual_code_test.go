//go:build unix

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

func TestManualsGoFragments(t *testing.T) {
	s := newWorkdir(t, "")
	url := externalServer(t, &server.Options{JetStream: true}).ClientURL()
	const dir = "cmd/rita-host/e2e/testdata/manual"
	setting, err := template.New("").Funcs(template.FuncMap{"snippet": func(page, heading string, n int) string {
		return strings.Replace(s.snippets(page, heading, "go")[n], "nats://127.0.0.1:4222", url, 1)
	}}).Parse(s.repoFile(dir + "/snippets_test.go.tmpl"))
	s.must(err)
	var source strings.Builder
	s.must(setting.Execute(&source, nil))
	s.write("snippets_test.go", source.String())
	s.write("overlay.json", fmt.Sprintf(`{"Replace":{%q:%q}}`, s.repoPath(dir+"/snippets_test.go"), s.path("snippets_test.go")))
	output := s.shell(`go -C '` + s.repoPath(dir) + `' test -overlay "$PWD/overlay.json" -vet=off -short -v .`)
	s.contains(output, "PASS: TestCapture", "PASS: TestExport", "PASS: TestOther", "PASS: TestReminder", "PASS: TestLibrary")
}

func TestManualsSmallestGuest(t *testing.T) {
	s := newWorkdir(t, "")
	s.contains(s.repoFile("testdata/wat/ack.wat"), s.snippets("docs/abi.md", "The ABI", "wat")[0])
}

func TestManualsFrameReader(t *testing.T) {
	s := newWorkdir(t, "")
	needTool(t, "gcc")
	s.write("frame.c", s.snippets("docs/abi.md", "Frames", "c")[0]+`
		#include <stdio.h>
		int main(void) {
			const uint8_t frame[] = "\x63\1\0\0\0x" "\2\7\0\0\0order.1" "\3\xff\0\0\0cut";
			uint32_t len;
			const uint8_t *entity = field(frame, sizeof frame - 1, 2, &len);
			printf("%.*s", (int)len, entity);
			printf(" %d", field(frame, sizeof frame - 1, 3, &len) == NULL);
		}`)
	s.contains(s.shell("gcc -Wall -Werror frame.c -o frame && ./frame"), "order.1 1")
}

func TestManualsLanguagePages(t *testing.T) {
	eachLanguage(t, func(s *workdir, language *toolchain.Language) {
		switch page := "docs/" + language.Name + ".md"; language.Name {
		case "c", "assemblyscript", "typescript":
			// The compiler is on the PATH here, and tests download nothing.
			script := regexp.MustCompile(`(?m)^npm install.*\n`).ReplaceAllString(s.snippets(page, "Toolchain", "sh")[0], "")
			s.contains(s.shell(script), "3 passed")
		case "rust":
			s.succeed("new", ".", "--lang", "rust")
			s.write(language.Handler, "use rita_sdk::{ErrorKind, Event, Result, state};\nrita_sdk::handlers! { _ => append }\n"+
				"fn append(ev: &Event) -> Result {\n"+s.snippets(page, "The API", "rust")[0]+"Ok(())\n}")
			s.edit("host.toml", "# kv = true", "kv = true")
			s.succeed("build")
			s.exec(0, `{"entity":"a.1","type":"t","data":1} {"entity":"a.1","type":"t","data":2,"expect":{"state":{"a.1":"12"}}}`, "test", projectModule, "-")
		}
	})
}
