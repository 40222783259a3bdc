package importer

import (
	"encoding/hex"
	"slices"
	"strconv"
)

// numberer gives an id to each event that has none, from its content and from how
// many equal events came before it. To count those without holding every event in
// memory, it sets the file aside from the first such event on, and sends it in finish.
type numberer struct {
	sink
	held    backlog // each item is a digest, zero for an event that has an id, and the event
	equal   *repeats
	refused map[digest]int
}

func (n *numberer) holding() bool { return n.held.holding() }

func hasID(fields object) bool { return fields.has("id") && fields["id"] != `""` }

func contentDigest(values object) digest { return digestOf(append([]byte("v1"), values.encode()...)) }

func contentID(content digest, occurrence int) string {
	return `"row-` + hex.EncodeToString(content[:10]) + "-" + strconv.Itoa(occurrence) + `"`
}

// send takes an event that has an id.
func (n *numberer) send(line int, data []byte) error {
	if n.holding() {
		return n.held.add(line, make([]byte, len(digest{})), data)
	}
	return n.sendNow(line, data)
}

func (n *numberer) sendNow(line int, data []byte) error {
	fault, err := n.offer(line, data)
	if fault != nil {
		return n.reject(line, data, fault)
	}
	return err
}

// sendFields takes an event with or without an id, and rejects it if it has a fault.
func (n *numberer) sendFields(line int, fields object, fault error, contentOf func(object) digest) error {
	if !hasID(fields) {
		delete(fields, "id")
		content := contentOf(fields)
		if n.equal == nil {
			n.equal, n.refused = newRepeats(), map[digest]int{}
		}
		if fault == nil {
			n.equal.add(content)
			return n.held.add(line, content[:], fields.encode())
		}
		n.refused[content]++
		fields["id"] = contentID(content, n.refused[content])
	}
	if fault != nil {
		return n.reject(line, fields.encode(), fault)
	}
	return n.send(line, fields.encode())
}

// finish sends the events that were set aside.
func (n *numberer) finish() error {
	return n.held.drain(func(line int, item []byte) error {
		content, data := digest(item), item[len(digest{}):]
		if content != (digest{}) {
			separator := ","
			if len(data) == len("{}") {
				separator = ""
			}
			data = slices.Concat([]byte(`{"id":`+contentID(content, n.equal.occurrence(content))+separator), data[1:])
		}
		return n.sendNow(line, data)
	})
}
