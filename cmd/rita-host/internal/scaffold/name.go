package scaffold

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const maxNameLength = 48

var (
	accents      = regexp.MustCompile(`\p{Mn}`)
	awkward      = regexp.MustCompile(`[^a-z0-9_]+`)
	otherScripts = regexp.MustCompile(`[^\PLa-zA-Z]`)
	// devices cannot be file names on Windows, whatever the extension.
	devices = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)$`)
)

// Name gives the reactor's name for a project in dir: "Grüne Post" has grune-post.
// It is safe in TOML, subjects, file names and shells.
func Name(dir string) string {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	name := accents.ReplaceAllString(norm.NFKD.String(filepath.Base(dir)), "")
	var checksum string
	if otherScripts.MatchString(name) { // Or else all such projects would share one module.
		checksum = fmt.Sprintf("-%08x", crc32.ChecksumIEEE([]byte(name)))
	}
	name = strings.TrimLeft(awkward.ReplaceAllString(strings.ToLower(name), "-"), "-_")
	name = strings.TrimRight(name[:min(len(name), maxNameLength-len(checksum))], "-_")
	return cmp.Or(devices.ReplaceAllString(name, "$1-handler"), "handler") + checksum
}
