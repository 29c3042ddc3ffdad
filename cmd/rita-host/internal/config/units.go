package config

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

const (
	wantDuration = `a duration with its unit, in quotes, such as "30s" or "500ms"`
	wantSize     = `a size with its unit, in quotes, such as "128MiB"`

	maxDuration = 365 * 24 * time.Hour
	minMemory   = 64 << 10
	maxMemory   = 4 << 30
)

var durationTerm = regexp.MustCompile(`^([0-9.]+)[\s\pZ]*(\pL+)[\s\pZ]*`)

// spelledUnits are the units beyond those of time.ParseDuration.
var spelledUnits = map[string]string{
	"msec": "ms", "msecs": "ms", "millisecond": "ms", "milliseconds": "ms",
	"sec": "s", "secs": "s", "second": "s", "seconds": "s",
	"min": "m", "mins": "m", "minute": "m", "minutes": "m",
	"hr": "h", "hrs": "h", "hour": "h", "hours": "h",
}

// longUnits are in hours.
var longUnits = map[string]int{"d": 24, "day": 24, "days": 24, "w": 168, "week": 168, "weeks": 168}

// capitalM is months to many tools, and a retention of minutes would lose letters.
var capitalM = regexp.MustCompile(`^[\s\pZ]*[0-9.]+[\s\pZ]*M[\s\pZ]*$`)

// ParseDuration reads Go's durations, and also "30 s", "2 minutes", "1d" and "2w".
func ParseDuration(s string) (time.Duration, error) {
	invalid := fmt.Errorf("cannot read %q; write %s", s, wantDuration)
	rest := strings.ToLower(strings.TrimSpace(s))
	if rest == "0" {
		return 0, nil
	}
	if capitalM.MatchString(s) {
		return 0, fmt.Errorf(`%q could be minutes or months; write minutes as "5m", and months in days, as "90d"`, s)
	}
	var total time.Duration
	for {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, invalid
		}
		unit, times := term[2], 1
		if short, ok := spelledUnits[unit]; ok {
			unit = short
		} else if hours, ok := longUnits[unit]; ok {
			unit, times = "h", hours
		}
		part, err := time.ParseDuration(term[1] + unit)
		if err != nil {
			return 0, invalid
		}
		if part > (maxDuration-total)/time.Duration(times) {
			return 0, fmt.Errorf("%q is over the limit of 365 days", s)
		}
		total += part * time.Duration(times)
		if rest = rest[len(term[0]):]; rest == "" {
			return total, nil
		}
	}
}

// ParsePositiveDuration is [ParseDuration] without zero.
func ParsePositiveDuration(s string) (time.Duration, error) {
	d, err := ParseDuration(s)
	if err == nil && d == 0 {
		return 0, fmt.Errorf("%q is zero; write a longer time, or remove the key for the default", s)
	}
	return d, err
}

func sizeWithin(least, most uint64) func(string) (int64, error) {
	return func(s string) (int64, error) { return parseSize(s, least, most) }
}

func parseSize(s string, least, most uint64) (int64, error) {
	spelled := strings.Join(strings.Fields(s), "")
	size, err := humanize.ParseBytes(spelled)
	// ParseBytes would take "128" for bytes and "1,5GB" for fifteen.
	if err != nil || strings.Contains(s, ",") || !strings.ContainsFunc(s, unicode.IsLetter) {
		return 0, fmt.Errorf("cannot read %q; write %s", s, wantSize)
	}
	if size < least || size > most {
		return 0, fmt.Errorf("%q is not from %s to %s", s, spellSize(least), spellSize(most))
	}
	return int64(size), nil
}

func spellSize(size uint64) string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(size))
}
