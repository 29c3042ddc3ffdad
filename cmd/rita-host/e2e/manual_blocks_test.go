//go:build unix

package e2e

import (
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
)

// runBy names the test that runs each code block of the manual, by page, heading and
// language. TOML is checked here.
var runBy = map[string]string{
	"README.md: Run it: sh":           "TestInstallAfterTheFirstRun",
	"README.md: Write a plugin: sh":   "TestReadmeFromNewToRedrive",
	"README.md: Write a plugin: diff": "TestReadmeFromNewToRedrive",

	"abi.md: The ABI: wat": "TestManualsSmallestGuest",
	"abi.md: Frames: c":    "TestManualsFrameReader",

	"assemblyscript.md: A handler: ts": "TestManualsFirstHandlerBuilds",
	"c.md: Handlers in C: c":           "TestManualsFirstHandlerBuilds",
	"plugins.md: A handler: go":        "TestManualsFirstHandlerBuilds",
	"rust.md: A handler: rust":         "TestManualsFirstHandlerBuilds",
	"rust.md: The API: rust":           "TestManualsLanguagePages",
	"assemblyscript.md: Toolchain: sh": "TestManualsLanguagePages",
	"c.md: Toolchain: sh":              "TestManualsLanguagePages",

	"assemblyscript.md: Timers, history and NATS: ts": "TestManualsReminderHandlers",
	"c.md: Timers, history and NATS: c":               "TestManualsReminderHandlers",
	"rust.md: Timers, history and NATS: rust":         "TestManualsReminderHandlers",

	"assemblyscript.md: Batches: ts": "TestManualsBatchHandlers",
	"c.md: Batches: c":               "TestManualsBatchHandlers",
	"rust.md: Batches: rust":         "TestManualsBatchHandlers",

	"typescript.md: A handler: ts":                "TestManualsFirstHandlerBuilds",
	"typescript.md: Toolchain: sh":                "TestManualsLanguagePages",
	"typescript.md: Packages: ts":                 "TestTypeScriptWebAPIsAndPackages",
	"typescript.md: Batches: ts":                  "TestManualsBatchHandlers",
	"typescript.md: Timers, history and NATS: ts": "TestManualsReminderHandlers",

	"commands.md: Commands: sh":             "TestManualsCommands",
	"commands.md: Reactors: console":        "TestManualsCommands",
	"commands.md: Replay: console":          "TestManualsCommands",
	"commands.md: Skip: console":            "TestSkipDeadLettersAStuckEvent",
	"commands.md: Events: console":          "TestWhatHappenedToAnOrder",
	"commands.md: State: sh":                "TestStateIsReadAndRepairedUnderTheHandlersKeys",
	"commands.md: Dead letters: sh":         "TestManualsCommands",
	"events.md: Stores and events: sh":      "TestManualsCommands",
	"events.md: Event files: json":          "TestManualsCommands",
	"deploy.md: Deploying modules: console": "TestManualsCommands",

	"events.md: CloudEvents files: json": "TestManualsCloudEventFromPublishToATest",
	"events.md: CloudEvents files: sh":   "TestManualsCloudEventFromPublishToATest",

	"containers.md: A pod: yaml": "TestManualsPodRunsUnprivileged",

	"install.md: From a clone: sh":           "TestInstallFromAClone",
	"install.md: With no clone: sh":          "TestInstallWithNoClone",
	"install.md: From a release archive: sh": "TestInstallFromAReleaseArchive",

	"monitoring.md: Probes: json": "TestManualsMonitoring",
	"monitoring.md: Traces: sh":   "TestManualsMonitoring",
	"monitoring.md: Access: sh":   "TestManualsMonitoring",
	"monitoring.md: Alerts: yaml": "TestManualsScrapeConfig",

	"operations.md: From embedded to a cluster: sh": "TestFromEmbeddedToACluster",
	"operations.md: Backup and restore: sh":         "TestBackupOfTheDataDirectory",
	"operations.md: Permissions: conf":              "TestDocumentedPermissionsSuffice",
	"operations.md: systemd: ini":                   "TestSystemdUnit",

	"servers.md: Another account's JetStream: conf": "TestFeaturesOnOtherPeoplesServers",

	"plugins.md: Start a project: sh":               "TestManualStartsAProjectAndUpdatesItsSDK",
	"plugins.md: Updating the SDK: sh":              "TestManualStartsAProjectAndUpdatesItsSDK",
	"plugins.md: Reading data: go":                  "TestManualsGoFragments",
	"plugins.md: Batches: go":                       "TestManualsGoFragments",
	"plugins.md: HTTP: go":                          "TestManualsGoFragments",
	"plugins.md: State: go":                         "TestManualsGoFragments",
	"plugins.md: Follow-up events: go":              "TestManualsGoFragments",
	"plugins.md: Testing: go":                       "TestManualsGoFragments",
	"reactors.md: The Go library: go":               "TestManualsGoFragments",
	"reactors.md: Grants that need the store: go":   "TestManualsGoFragments",
	"timers.md: Timers and schedules: go":           "TestManualsGoFragments",
	"history.md: History: go":                       "TestManualsGoFragments",
	"nats.md: Publishing and calling over NATS: go": "TestManualsGoFragments",

	"testing.md: A first test: json":               "TestTheManualsFirstTestHoweverItIsSaved",
	"testing.md: Batches: json":                    "TestExamplesEndToEnd",
	"testing.md: Timers: json":                     "TestCartReminderEndToEnd",
	"testing.md: Timers: text":                     "TestCartReminderEndToEnd",
	"testing.md: A first test: sh":                 "TestTheManualsFirstTestHoweverItIsSaved",
	"testing.md: A first test: text":               "TestTheManualsFirstTestHoweverItIsSaved",
	"testing.md: From a dead letter to a test: sh": "TestUndecodableLettersAreSkipped",

	"testing.md: Rules for replies: json":     "TestTryFindsEveryKindOfDifferenceAndNoOther",
	"try.md: Trying a change: sh":             "TestTryGatesADeploy",
	"try.md: Trying a change: text":           "TestTryGatesADeploy",
	"try.md: From a difference to a test: sh": "TestTryGatesADeploy",

	// These are diagrams.
	"design.md: The path of an event: text": "",
	"design.md: Contexts: text":             "",
	"design.md: The path of a swap: text":   "",

	// These measure, for minutes each. The suite has the fault runs at a small size.
	"delivery.md: The fault run: sh":        "",
	"delivery.md: Result on one server: sh": "",
	"delivery.md: Result on a cluster: sh":  "",
	"performance.md: Performance: sh":       "",
}

var (
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	notInAnchors = regexp.MustCompile(`[^\w #\n-]`)
)

func (s *workdir) pages() []string {
	pages := []string{"README.md", "CONTRIBUTING.md"}
	paths, err := filepath.Glob(filepath.Join(repoRoot, "docs", "*.md"))
	s.must(err)
	for _, path := range paths {
		pages = append(pages, "docs/"+filepath.Base(path))
	}
	return pages
}

func headingsOf(page string) (headings []string) {
	for _, line := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		headings = append(headings, line[1])
	}
	return headings
}

func TestEveryBlockOfTheManualIsRun(t *testing.T) {
	s := newWorkdir(t, "")
	tests := s.shell("cat '" + s.repoPath("cmd/rita-host/e2e") + "'/*_test.go")
	unseen := maps.Clone(runBy)
	for _, page := range s.pages() {
		text := s.repoFile(page)
		for _, at := range fencedBlock.FindAllStringSubmatchIndex(text, -1) {
			above, language, code := headingsOf(text[:at[0]]), text[at[4]:at[5]], text[at[6]:at[7]]
			key := filepath.Base(page) + ": " + above[len(above)-1] + ": " + language
			delete(unseen, key)
			if language == "toml" {
				if !strings.Contains(code, "[[store]]") {
					code += "[[store]]\nname = 'orders'"
				}
				s.must(config.Parse("host.toml", []byte(code)).Problems.Err(key))
			} else if test, listed := runBy[key]; !listed || test != "" && !strings.Contains(tests, "func "+test+"(") {
				t.Errorf("no test runs %s", key)
			}
		}
	}
	if len(unseen) > 0 {
		t.Errorf("the manual no longer has %v", unseen)
	}
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	s := newWorkdir(t, "")
	for _, page := range s.pages() {
		s.contains(s.repoFile("README.md")+"(README.md)", "("+page+")")
		for _, link := range relativeLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(s.repoFile(page), ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			found, _ := filepath.Glob(s.repoPath(target))
			if found != nil && link[2] != "" {
				anchors := "\n#" + strings.Join(headingsOf(s.repoFile(target)), "\n#") + "\n"
				anchors = notInAnchors.ReplaceAllString(strings.ToLower(anchors), "")
				if !strings.Contains(strings.ReplaceAll(anchors, " ", "-"), "\n"+link[2]+"\n") {
					found = nil
				}
			}
			if found == nil {
				t.Errorf("%s links to %s%s", page, link[1], link[2])
			}
		}
	}
}
