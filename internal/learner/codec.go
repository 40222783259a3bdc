package learner

import (
	"encoding/binary"
	"errors"
	"unique"
)

// snapshotVersion is the layout of a snapshot's records. It is in their keys.
const snapshotVersion = 1

// appendTo appends a player's stored form: the id, the first offset, the
// assignments and the bandit's own bytes, each text prefixed with its length.
func (p *player) appendTo(dst []byte) []byte {
	text := func(s string) { dst = append(binary.AppendVarint(dst, int64(len(s))), s...) }
	text(p.id)
	dst = binary.AppendVarint(binary.AppendVarint(dst, p.first), int64(len(p.assignments)))
	for _, a := range p.assignments {
		text(a.experiment.Value())
		text(a.variant.Value())
		dst = binary.AppendVarint(dst, a.time)
	}
	state, _ := p.bandit.MarshalBinary() // it never fails
	text(string(state))
	return dst
}

var errDamaged = errors.New("a player's stored state is cut short")

// decoder reads players back. After an error it returns zeros.
type decoder struct {
	data []byte
	err  error
}

func (d *decoder) number() int64 {
	value, n := binary.Varint(d.data)
	if n <= 0 {
		d.data, d.err = nil, errDamaged
		return 0
	}
	d.data = d.data[n:]
	return value
}

func (d *decoder) bytes() []byte {
	n := d.number()
	if n < 0 || n > int64(len(d.data)) {
		d.data, d.err = nil, errDamaged
		return nil
	}
	value := d.data[:n]
	d.data = d.data[n:]
	return value
}

func (d *decoder) player() (*player, error) {
	p := &player{id: string(d.bytes()), first: d.number()}
	for n := d.number(); n > 0 && d.err == nil; n-- {
		p.assignments = append(p.assignments, assignment{unique.Make(string(d.bytes())), unique.Make(string(d.bytes())), d.number()})
	}
	if state := d.bytes(); d.err == nil {
		d.err = p.bandit.UnmarshalBinary(state)
	}
	return p, d.err
}
