package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
)

// scalar is the kind of a value that is one string everywhere. want describes it to a
// user who wrote another TOML type.
func scalar[T any](want string, parse func(string) (T, error), format func(T) string) kindOf[T] {
	return kindOf[T]{
		read:   func(t *table, key string, value *T) { readParsed(t, key, want, parse, value) },
		set:    lastArg(parse),
		report: func(value T) (any, []string) { return format(value), []string{format(value)} },
	}
}

// lastArg makes the last use of a flag the one that counts.
func lastArg[T any](parse func(string) (T, error)) func(*T, []string) error {
	return func(value *T, args []string) (err error) {
		*value, err = parse(args[len(args)-1])
		return err
	}
}

// enum is the kind of a string type with a few values. zero is the name of "".
func enum[T ~string](zero T, others ...T) kindOf[T] {
	choices := []string{string(zero)}
	for _, value := range others {
		choices = append(choices, string(value))
	}
	last := len(choices) - 1
	want := fmt.Sprintf(`"%s" or "%s"`, strings.Join(choices[:last], `", "`), choices[last])
	k := scalar(want, func(s string) (T, error) {
		if !slices.Contains(choices, s) {
			return "", cannotRead(s, want)
		}
		if T(s) == zero {
			return "", nil
		}
		return T(s), nil
	}, func(value T) string { return string(cmp.Or(value, zero)) })
	k.choices = choices
	return k
}

var freeText = scalar(wantText, verbatim, func(s string) string { return s })

// textOr is the kind of a string whose empty value has a name.
func textOr(zero string) kindOf[string] {
	return scalar(wantText, func(s string) (string, error) {
		if s == zero {
			return "", nil
		}
		return s, nil
	}, func(s string) string { return cmp.Or(s, zero) })
}

var onOrOff = kindOf[bool]{
	read: func(t *table, key string, value *bool) { t.boolean(key, value) },
	set: lastArg(func(s string) (bool, error) {
		if s != "true" && s != "false" {
			return false, errors.New("write true or false")
		}
		return s == "true", nil
	}),
	report:  func(on bool) (any, []string) { return on, []string{strconv.FormatBool(on)} },
	choices: []string{"true", "false"},
}

// countLimit refuses 0, which some take for "none" and others for "no limit".
var countLimit = kindOf[int]{
	read: func(t *table, key string, value *int) {
		if t.values[key] == int64(0) {
			t.errorf(key, "is 0; write 1 or more, or -1 for no limit")
		}
		t.integer(key, unlimited, math.MaxInt32, value)
	},
	set: lastArg(func(s string) (int, error) {
		n, err := strconv.ParseInt(s, 10, 32)
		if err != nil || n == 0 || n < unlimited {
			return 0, errors.New("write a whole number from 1 to 2147483647, or -1 for no limit")
		}
		return int(n), nil
	}),
	report: func(n int) (any, []string) {
		if n < 0 {
			return n, []string{"no limit"}
		}
		return n, []string{strconv.Itoa(n)}
	},
}

var durations = kindOf[[]time.Duration]{
	read: func(t *table, key string, value *[]time.Duration) {
		readList(t, key, `["1s", "5s", "30s"]`, ParseDuration, value)
	},
	set: lastArg(func(s string) (all []time.Duration, err error) {
		if s == "" {
			return nil, nil
		}
		for part := range strings.SplitSeq(s, ",") {
			d, err := ParseDuration(part)
			if err != nil {
				return nil, err
			}
			all = append(all, d)
		}
		return all, nil
	}),
	report: func(all []time.Duration) (any, []string) {
		formatted := []string{}
		for _, d := range all {
			formatted = append(formatted, d.String())
		}
		return formatted, []string{cmp.Or(strings.Join(formatted, ", "), "none")}
	},
}

// fraction is a number from 0 to 1.
var fraction = kindOf[float64]{
	read: func(t *table, key string, value *float64) {
		if whole, ok := t.values[key].(int64); ok {
			t.values[key] = float64(whole)
		}
		if f, ok := lookup[float64](t, key, wantFraction+", with no quotes"); ok && isFraction(f) {
			*value = f
		} else if ok {
			t.errorf(key, "is %v; write %s", f, wantFraction)
		}
	},
	set: lastArg(func(s string) (float64, error) {
		f, err := strconv.ParseFloat(s, 64)
		if err != nil || !isFraction(f) {
			return 0, errors.New("write " + wantFraction)
		}
		return f, nil
	}),
	report: func(f float64) (any, []string) { return f, []string{fmt.Sprint(f)} },
}

func isFraction(f float64) bool { return f >= 0 && f <= 1 }

// breaker leaves the ranges of its values to the library.
var breaker = kindOf[host.BreakerConfig]{
	read: func(t *table, key string, value *host.BreakerConfig) {
		readTableOrFalse(t, key, `{ after = 20, probe = "30s" }`, "after", value, func(t *table, b *host.BreakerConfig) {
			if t.values["after"] == int64(0) {
				t.errorf("after", "is 0; write 2 or more, or breaker = false for no breaker")
			}
			t.integer("after", math.MinInt32, math.MaxInt32, &b.After)
			t.duration("probe", &b.Probe)
		})
	},
	set: lastArg(parseBreaker),
	report: func(b host.BreakerConfig) (any, []string) {
		if b.After == 0 {
			return false, []string{"none"}
		}
		return struct {
			After int    `json:"after"`
			Probe string `json:"probe"`
		}{b.After, b.Probe.String()}, []string{fmt.Sprintf("after %d failures, probe every %v", b.After, b.Probe)}
	},
	choices: []string{"after=20,probe=30s", "false"},
}

var filters = kindOf[[]string]{
	read: func(t *table, key string, value *[]string) {
		readList(t, key, `["*.*.order-shipped"]`, verbatim, value)
	},
	set: func(value *[]string, args []string) error {
		*value = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "" })
		return nil
	},
	report: func(value []string) (any, []string) {
		if len(value) == 0 {
			return []string{}, []string{"every event"}
		}
		return value, value
	},
}

// metadata keeps the [ReservedKeys] from being set or reported.
var metadata = kindOf[map[string]string]{
	read: func(t *table, key string, value *map[string]string) {
		t.textMap(key, value)
		for _, reserved := range ReservedKeys {
			if _, set := (*value)[reserved]; set && t.has(key) {
				t.errorf(key, "the host sets %q itself; remove it", reserved)
			}
		}
	},
	set: func(value *map[string]string, args []string) error {
		changed := map[string]string{}
		maps.Copy(changed, *value)
		for _, arg := range args {
			switch name, content, ok := strings.Cut(arg, "="); {
			case !ok || name == "":
				return errors.New("write KEY=VALUE")
			case slices.Contains(ReservedKeys, name):
				return errors.New("the host sets this key itself; use another")
			case content == "":
				delete(changed, name)
			default:
				changed[name] = content
			}
		}
		*value = changed
		return nil
	},
	report: func(value map[string]string) (any, []string) {
		shown := map[string]string{}
		maps.Copy(shown, value)
		maps.DeleteFunc(shown, func(name, _ string) bool { return slices.Contains(ReservedKeys, name) })
		return shown, text.Pairs(shown)
	},
}

// position also takes a bare number and a TOML time in host.toml.
var position = kindOf[host.Position]{
	read: func(t *table, key string, value *host.Position) {
		switch given := t.values[key].(type) {
		case int64:
			t.values[key] = strconv.FormatInt(given, 10)
		case time.Time:
			t.values[key] = given.Format(time.RFC3339Nano)
			// The parser puts a time that has no zone in one named "datetime-local" or the like.
			if strings.HasSuffix(given.Location().String(), "-local") {
				t.refuse(key, "has no zone, so it would differ from machine to machine; write one such as 2025-01-31T09:30:00Z")
			}
		}
		readParsed(t, key, wantPosition, ParsePosition, value)
	},
	set:     lastArg(ParsePosition),
	report:  func(p host.Position) (any, []string) { return FormatPosition(p), []string{FormatPosition(p)} },
	choices: []string{"all", "new"},
}
