package events

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

// Input is an open event file, [Dump] or pipe.
type Input struct {
	publisher *Publisher
	name      string
	file      *os.File
	reader    io.Reader
	total     int // the number of events, or 0 for a pipe
}

// Open opens the event file or [Dump] at path, or standard input for "-". Files are
// checked to their end; a pipe cannot be, as it can be read only once.
func (p *Publisher) Open(ctx context.Context, path string) (_ *Input, err error) {
	in := &Input{publisher: p, name: "standard input", file: os.Stdin}
	if path != "-" {
		in.name = path
		if in.file, err = os.Open(path); err != nil {
			return nil, fmt.Errorf("cannot read events: %w", err)
		}
	}
	in.reader = in.file
	if err := in.check(ctx); err != nil {
		in.Close()
		return nil, fmt.Errorf("%s: %w (nothing was appended)", in.name, err)
	}
	return in, nil
}

func (in *Input) check(ctx context.Context) error {
	info, err := in.file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		dump, err := ReadDump(in.name)
		if err != nil {
			return err
		}
		return in.checkAll(ctx, dump.Reader)
	case !info.Mode().IsRegular():
		return nil
	}
	start, err := in.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	// Both passes stop at the current end, in case the file is growing.
	return in.checkAll(ctx, func() io.Reader { return io.NewSectionReader(in.file, start, info.Size()-start) })
}

// checkAll checks one pass over the input, and keeps a second one to append.
func (in *Input) checkAll(ctx context.Context, pass func() io.Reader) (err error) {
	progress := in.publisher.progressLogger("checking events", 0)
	if stream := in.publisher.Stream; stream != nil {
		in.total, err = count(ctx, stream.read(pass()), progress)
	} else {
		in.total, err = count(ctx, in.events(pass()), progress)
	}
	in.reader = pass()
	return err
}

func count[T any](ctx context.Context, events iter.Seq2[T, error], progress func(done int)) (total int, _ error) {
	for _, err := range events {
		if err != nil {
			return 0, err
		}
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		total++
		progress(total)
	}
	return total, nil
}

func (in *Input) events(r io.Reader) iter.Seq2[*abi.Event, error] {
	return Read(r, rita.Layout{Store: "STORE", Tenancy: in.publisher.Tenancy}, in.publisher.Check)
}

// Append appends the input's events, up to the first bad one.
func (in *Input) Append(ctx context.Context) (result Result, err error) {
	if stream := in.publisher.Stream; stream != nil {
		result, err = appendAll(ctx, stream.read(in.reader), stream.appendBatch, in.publisher.progressLogger("appending events", in.total))
	} else {
		result, err = in.publisher.Append(ctx, in.events(in.reader), in.total)
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w", in.name, err)
	}
	return result, nil
}

// Close closes the file.
func (in *Input) Close() {
	if in.file != os.Stdin {
		_ = in.file.Close() // It was only read.
	}
}
