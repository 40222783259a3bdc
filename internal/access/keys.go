// Package access knows who a caller is: by a named key, which the log keeps as a hash, or by signing in with OpenID Connect.
package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// Key is a named key. The key itself is kept nowhere.
type Key struct {
	Name    string       `json:"name"`
	Role    httpapi.Role `json:"role"`
	AddedBy string       `json:"added_by"`
	AddedAt time.Time    `json:"added_at"`
	// Suspended is set for a key that came from a copy, and so may have been removed since. It is refused until it is resumed.
	Suspended bool `json:"suspended"`

	hash [sha256.Size]byte
}

const changeVersion = 1

// change is an entry of the journal. It adds a key if it has a Hash, suspends or resumes one if it has Suspended, and otherwise removes one.
type change struct {
	Version   int          `json:"version"`
	Name      string       `json:"name"`
	By        string       `json:"by"`
	Role      httpapi.Role `json:"role,omitempty"`
	Hash      string       `json:"sha256,omitempty"`
	Suspended *bool        `json:"suspended,omitempty"`
}

// Keys are the named keys of a log, as far as its notices have been read. It is safe for concurrent use.
type Keys struct {
	log  *pipeline.Log
	ring atomic.Pointer[ring]
	// inUse stays set once there has been a key, so that removing the last does not open a running service.
	inUse atomic.Bool
}

// ring is the keys as of some notices.
type ring struct {
	notices *pipeline.Notices
	byName  map[string]Key
	callers map[[sha256.Size]byte]httpapi.Caller
}

// NewKeys returns the keys of a log.
func NewKeys(log *pipeline.Log) *Keys { return &Keys{log: log} }

func (k *Keys) current() *ring {
	notices := k.log.Notices()
	if r := k.ring.Load(); r != nil && r.notices == notices {
		return r
	}
	r := &ring{notices: notices, byName: keysIn(notices.JournalOf(events.Access)), callers: map[[sha256.Size]byte]httpapi.Caller{}}
	for _, key := range r.byName {
		if k.inUse.Store(true); !key.Suspended {
			r.callers[key.hash] = httpapi.Caller{Name: key.Name, Role: key.Role}
		}
	}
	if notices.Secret != "" {
		r.callers[sha256.Sum256([]byte(ServiceKey(notices)))] = httpapi.Caller{Name: "questlog", Role: httpapi.Admin}
	}
	k.ring.Store(r)
	return r
}

// keysIn returns, by name, the keys that a journal leaves.
func keysIn(journal []pipeline.JournalEntry) map[string]Key {
	keys := map[string]Key{}
	for _, entry := range journal {
		var c change
		known := json.Unmarshal(entry.Data, &c) == nil && c.Version == changeVersion // what a later release wrote can remove a key here, and adds none
		hash, _ := hex.DecodeString(c.Hash)
		switch key, taken := keys[c.Name]; {
		case known && taken && c.Suspended != nil:
			key.Suspended = *c.Suspended
			keys[c.Name] = key
		case c.Hash == "":
			delete(keys, c.Name)
		case known && !taken && len(hash) == sha256.Size:
			keys[c.Name] = Key{Name: c.Name, Role: c.Role, AddedBy: c.By, AddedAt: entry.At, hash: [sha256.Size]byte(hash)}
		}
	}
	return keys
}

// ServiceKey is the key with which one service calls another, for a visitor whose role it has checked.
func ServiceKey(notices *pipeline.Notices) string {
	return hex.EncodeToString(derive(notices, "service key"))
}

// AlertSecret is what alerts are signed with, in the form of Standard Webhooks.
func AlertSecret(notices *pipeline.Notices) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(derive(notices, "alerts"))
}

// derive makes a secret for one purpose from that of the log.
func derive(notices *pipeline.Notices, purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(notices.Secret))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// InUse reports whether there has been a named key since this process started.
func (k *Keys) InUse() bool {
	k.current()
	return k.inUse.Load()
}

// Holder returns who has the key with some hash.
func (k *Keys) Holder(hash [sha256.Size]byte) (httpapi.Caller, bool) {
	caller, ok := k.current().callers[hash]
	return caller, ok
}

// List returns the keys by name.
func (k *Keys) List() []Key {
	return slices.SortedFunc(maps.Values(k.current().byName), func(a, b Key) int { return strings.Compare(a.Name, b.Name) })
}

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN ._@+-]*$`)

// Add makes a key and returns it. Only its hash is kept.
func (k *Keys) Add(ctx context.Context, name string, role httpapi.Role, by string) (string, error) {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 100 || slices.Contains(httpapi.ReservedNames, name) {
		return "", fmt.Errorf("%.60q cannot be a key's name: use up to 100 letters, digits, spaces and . _ @ + -, and none of %s", name, strings.Join(httpapi.ReservedNames, ", "))
	}
	if role&httpapi.Game != 0 && role != httpapi.Game {
		return "", errors.New("players can extract a game key, so it can have no other role")
	}
	key := "ql_" + rand.Text()
	hash := sha256.Sum256([]byte(key))
	if _, taken := k.current().byName[name]; !taken {
		if err := k.post(ctx, change{Name: name, By: by, Role: role, Hash: hex.EncodeToString(hash[:])}); err != nil {
			return "", err
		}
	}
	if k.current().byName[name].hash != hash {
		return "", fmt.Errorf("there is a key named %q already: choose another name, or remove it first", name)
	}
	return key, nil
}

// Remove ends a key on every service, as soon as each has read the log.
func (k *Keys) Remove(ctx context.Context, name, by string) error {
	return k.alter(ctx, change{Name: name, By: by})
}

// Resume has a suspended key work again.
func (k *Keys) Resume(ctx context.Context, name, by string) error {
	return k.alter(ctx, change{Name: name, By: by, Suspended: new(false)})
}

func (k *Keys) alter(ctx context.Context, c change) error {
	if _, known := k.current().byName[c.Name]; !known {
		return fmt.Errorf("there is no key named %.60q: `questlog keys list` shows them", c.Name)
	}
	return k.post(ctx, c)
}

func (k *Keys) post(ctx context.Context, c change) error {
	entry, err := c.after(k.log.Notices().JournalOf(events.Access))
	if err != nil {
		return err
	}
	return k.append(ctx, entry)
}

// after returns the entry that makes a change at the end of a journal.
func (c change) after(journal []pipeline.JournalEntry) (pipeline.JournalEntry, error) {
	c.Version = changeVersion
	at := time.Now()
	if len(journal) > 0 && !at.After(journal[len(journal)-1].At.Add(time.Millisecond)) {
		at = journal[len(journal)-1].At.Add(time.Millisecond) // a restore goes by their times
	}
	return pipeline.NewJournalEntry(events.Access, at, c)
}

func (k *Keys) append(ctx context.Context, entries ...pipeline.JournalEntry) error {
	if len(entries) == 0 {
		return nil
	}
	if err := k.log.PostJournal(ctx, entries...); err != nil {
		return err
	}
	return k.log.LogJournal(ctx, entries...)
}
