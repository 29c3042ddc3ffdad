package plugin

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/rita-host/rita-host/internal/fixed"
)

// attachSource leaves it to the source's owner when an idle instance is replaced, because a guest
// may keep a random generator in its memory.
func (p *pool) attachSource(source *fixed.Source) {
	p.keepsIdle = true
	source.Restart = func() { p.closeIdle(func() []runner { return p.takeBottom(len(p.idle)) }) }
}

// withFixedSource replaces the clocks, the sleep and the randomness of a starting instance.
func (in *instance) withFixedSource(config wazero.ModuleConfig) wazero.ModuleConfig {
	source := in.call.fixed
	source.BeginInstance()
	return config.
		WithRandSource(randomSource{&in.watch, source}).
		WithWalltime(func() (int64, int32) {
			now, _ := source.Now()
			return now.Unix(), int32(now.Nanosecond())
		}, 1000).
		WithNanotime(func() int64 {
			_, now := source.Now()
			return int64(now)
		}, 1).
		WithNanosleep(func(nanos int64) {
			// A sleep takes no real time, but counts against the limit. It ends a little late, as a
			// real one does, or a guest that rounds would wait for ever for the rest.
			slept := min(time.Duration(nanos), in.watch.limit) + time.Microsecond
			source.Advance(slept)
			in.watch.started -= slept
			in.watch.check()
		})
}

// beginFixedCall starts a delivery whose frame is ready.
func (in *instance) beginFixedCall(d delivery) {
	in.call.fixed.BeginCall()
	if d.batch != nil {
		sortMetaOfEach(in.frame)
	} else {
		sortMeta(in.frame)
	}
}

// frameHeaderSize is the size of a field's tag and length.
const frameHeaderSize = 5

// splitFields splits a frame that the host has made.
func splitFields(frame []byte) (fields [][]byte) {
	for len(frame) > 0 {
		size := frameHeaderSize + int(binary.LittleEndian.Uint32(frame[1:]))
		fields, frame = append(fields, frame[:size]), frame[size:]
	}
	return fields
}

// sortMeta sorts the metadata of an event's frame in place. It is the only repeated field, and is
// written in the random order of a map, which a guest can see.
func sortMeta(frame []byte) {
	for fields := splitFields(frame); len(fields) > 0; {
		n, size := 0, 0
		for ; n < len(fields) && fields[n][0] == fields[0][0]; n++ {
			size += len(fields[n])
		}
		if n > 1 {
			slices.SortFunc(fields[:n], bytes.Compare)
			copy(frame, slices.Concat(fields[:n]...))
		}
		fields, frame = fields[n:], frame[size:]
	}
}

// sortMetaOfEach is [sortMeta] for a frame of which each field is an event.
func sortMetaOfEach(frame []byte) {
	for _, field := range splitFields(frame) {
		sortMeta(field[frameHeaderSize:])
	}
}
