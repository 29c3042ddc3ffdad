package jsutil

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Size says how many bytes a stream may hold. A stream with a size refuses writes when
// it is full, and drops nothing.
type Size struct {
	// Chosen is the user's choice, or 0. Key is the setting for it.
	Chosen int64
	Key    string
	// Default is the most that a stream gets if the account refuses it without a choice.
	Default int64
}

func (s Size) create(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	if s.Chosen > 0 {
		cfg.MaxBytes, cfg.Discard = s.Chosen, jetstream.DiscardNew
	}
	stream, err := js.CreateStream(ctx, cfg)
	if s.Chosen == 0 && isSizeRefused(err) {
		account, infoErr := js.AccountInfo(ctx)
		if infoErr != nil {
			return nil, fmt.Errorf("cannot read the account's limits: %w", infoErr)
		}
		cfg.MaxBytes = fit(s.Default, account, cfg.Replicas, 4)
		if !cfg.AllowMsgSchedules { // The server refuses the two together.
			cfg.Discard = jetstream.DiscardNew
		}
		stream, err = js.CreateStream(ctx, cfg)
	}
	return stream, s.explain(cfg, err)
}

// FitOneOfMany returns the size for one of many streams of a kind, if the account requires
// sizes. Otherwise it returns 0.
func (s Size) FitOneOfMany(ctx context.Context, js jetstream.JetStream, replicas int) int64 {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	account, err := js.AccountInfo(ctx)
	if err != nil {
		return 0 // A size that the account refuses is still lowered.
	}
	if tier, _ := tierOf(account, replicas); !tier.Limits.MaxBytesRequired {
		return 0
	}
	return fit(s.Default, account, replicas, 16)
}

// tierOf also returns how many times a stream's bytes count against the tier's limit.
func tierOf(account *jetstream.AccountInfo, replicas int) (_ jetstream.Tier, copies int64) {
	replicas = max(replicas, 1)
	if tier, ok := account.Tiers[fmt.Sprint("R", replicas)]; ok {
		return tier, 1
	}
	return account.Tier, int64(replicas)
}

// fit lowers a size to the account's limit for one stream, and to one of so many parts of its
// free storage. The server reserves a stream's whole size, and more streams will follow.
func fit(size int64, account *jetstream.AccountInfo, replicas int, parts int64) int64 {
	const least = 64 << 10
	tier, copies := tierOf(account, replicas)
	if limit := tier.Limits.MaxStore; limit > 0 {
		free := limit - int64(max(tier.ReservedStore, tier.Store))
		size = min(size, max(free/parts/copies, least))
	}
	if limit := tier.Limits.StoreMaxStreamBytes; limit > 0 {
		size = min(size, limit)
	}
	return size
}

func isSizeRefused(err error) bool {
	code := Code(err)
	return code == codeSizeRequired || code == codeSizeTooLarge || code == codeNoStorage
}

// explain adds the fix to the refusal of a stream at a limit.
func (s Size) explain(cfg jetstream.StreamConfig, err error) error {
	switch {
	case isSizeRefused(err) && s.Key != "":
		return fmt.Errorf("the stream %s cannot have %d bytes: %w; choose a size that fits with %s, or raise the account's or the server's storage limit", cfg.Name, max(cfg.MaxBytes, 0), err, s.Key)
	case isSizeRefused(err):
		return fmt.Errorf("there is no room for the stream %s: %w; raise the account's or the server's storage limit", cfg.Name, err)
	case Code(err) == codeTooManyStreams:
		return fmt.Errorf("cannot create the stream %s: %w; raise the account's max_streams, as each store needs two, a reactor one each for state and timers, and deploys two", cfg.Name, err)
	case Code(err) == codeNoTier:
		return fmt.Errorf("cannot create the stream %s: %w; set replicas in [[store]] to a number that the account allows", cfg.Name, err)
	}
	return err
}

// Raise gives the chosen size to a stream that has a lower one, and has it refuse writes when
// it is full. It never lowers a size, as the server would drop messages to fit.
func (s Size) Raise(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream) error {
	cfg := stream.CachedInfo().Config
	if s.Chosen == 0 || cfg.MaxBytes <= 0 || cfg.MaxBytes >= s.Chosen && cfg.Discard == jetstream.DiscardNew {
		return nil
	}
	cfg.MaxBytes, cfg.Discard = max(cfg.MaxBytes, s.Chosen), jetstream.DiscardNew
	_, err := js.UpdateStream(ctx, cfg)
	return s.explain(cfg, err)
}
