package store

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Erase drops those of some players who were forgotten after their states were begun, and returns how many that
// was. count is how many erasures the partition has then had. It must not be called while a batch is being folded.
func (p *Partition) Erase(candidates iter.Seq[Key], count int, erasures Erasures) (int, error) {
	p.saving.Lock()
	defer p.saving.Unlock()
	if err := p.save(false); err != nil {
		return 0, err
	}
	var (
		keys    []Key
		ids     []string
		deletes pebble.Batch
	)
	for key := range candidates {
		identity, err := p.IdentityOf(key)
		if err != nil {
			return 0, err
		}
		if identity != nil && identity.AfterErasure < erasures.ErasedAt(identity.ID) {
			keys, ids = append(keys, key), append(ids, identity.ID)
			_ = deletes.Delete(key.of(identityPart), nil) // it fails only on an indexed batch
			_ = deletes.Delete(key.of(questsPart), nil)
		}
	}
	// The purge is saved before the deletes and the count after, so that a crash in between loses neither.
	// The deletes get a file of their own, so that to merge it rewrites little else.
	if len(keys) > 0 {
		p.mu.Lock()
		p.progress.Purge = append(p.progress.Purge, keys...)
		p.mu.Unlock()
		if err := p.save(false); err != nil {
			return 0, err
		}
		if err := p.applyAlone(&deletes); err != nil {
			return 0, err
		}
	}
	for _, id := range ids {
		p.disk.players.Invalidate(cacheKey{p, id})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress.Players, p.progress.Erasures = p.progress.Players-int64(len(keys)), count
	return len(keys), nil
}

func (p *Partition) applyAlone(batch *pebble.Batch) error {
	return p.with(func(db *pebble.DB) error {
		_, err := db.AsyncFlush()
		if err == nil {
			err = db.Apply(batch, pebble.NoSync)
		}
		if err == nil {
			_, err = db.AsyncFlush()
		}
		return err
	})
}

// Purge rewrites the files that held the first players of Progress.Purge, and takes them off it. Deleted values stay in Pebble's files until then.
func (p *Partition) Purge(ctx context.Context, keys []Key) error {
	const fewKeys = 16
	spans := [][]byte{{0}, {Ranges}}
	if len(keys) <= fewKeys {
		spans = nil
		for _, key := range keys {
			spans = append(spans, key.of(identityPart), append(key.of(identityPart), 0), key.of(questsPart), append(key.of(questsPart), 0))
		}
	}
	err := p.with(func(db *pebble.DB) error {
		for span := range slices.Chunk(spans, 2) {
			if err := db.Compact(ctx, span[0], span[1], false); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("rewrite the store of partition %d: %w", p.Number, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress.Purge = p.progress.Purge[len(keys):]
	return nil
}
