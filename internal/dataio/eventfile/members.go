package eventfile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
)

// ReadAll reads a file, or each file in a zip archive or a folder, and then the events that their records imply. It tells
// onMember the name of each that it begins. A member that cannot be read does not keep the others from it.
func (r *Reader) ReadAll(file *source.File, onMember func(name string)) error {
	members, isCollection, err := file.Members()
	switch {
	case err != nil:
		return err
	case !isCollection:
		return cmp.Or(r.read(file), r.finish())
	}
	c := &collection{Reader: r, onMember: onMember}
	err = cmp.Or(c.readMembers(file, members, ""), r.finish())
	if len(c.passedOver) > 0 {
		r.out.Note("files that hold no events are passed over: " + table.List(c.passedOver, ", "))
	}
	switch {
	case err != nil:
		return err
	case c.failed > 1:
		return fmt.Errorf("%d files cannot be read, such as %w", c.failed, c.firstFailure)
	case c.whole == 0:
		return cmp.Or(c.firstFailure, c.firstPassedOver)
	}
	return c.firstFailure
}

// collection is the state of reading an archive or a folder.
type collection struct {
	*Reader
	onMember func(name string)

	whole, failed int
	passedOver    []string
	// firstPassedOver is why the first member that might have held events was passed over.
	firstFailure, firstPassedOver error
}

// readMembers returns only an error that ends the whole import.
func (c *collection) readMembers(parent *source.File, members []source.Member, prefix string) error {
	for _, member := range members {
		name := prefix + member.Name
		if member.IsDocument() {
			c.passedOver = append(c.passedOver, name)
			continue
		}
		err := member.Read(func(file *source.File) error {
			if parent.IsFolder() { // an archive in an archive could multiply the limit on unzipping
				if inner, isArchive, err := file.Members(); err != nil || isArchive {
					return cmp.Or(err, c.readMembers(file, inner, name+"/"))
				}
			}
			c.onMember(name)
			err := c.read(file)
			if err == nil {
				c.whole++
			}
			return err
		})
		if _, fatal := errors.AsType[sinkError](err); fatal || parent.Err() != nil {
			return cmp.Or(parent.Err(), err)
		}
		c.judge(member, name, err)
	}
	return nil
}

func (c *collection) judge(member source.Member, name string, err error) {
	switch {
	case err == nil || errors.Is(err, table.ErrEmpty):
	case !member.IsData() && holdsNoEvents(err):
		c.passedOver, c.firstPassedOver = append(c.passedOver, name), cmp.Or(c.firstPassedOver, fmt.Errorf("%s: %w", name, err))
	default:
		c.failed, c.firstFailure = c.failed+1, cmp.Or(c.firstFailure, fmt.Errorf("%s: %w", name, err))
	}
}

func holdsNoEvents(err error) bool {
	_, noHeader := errors.AsType[*table.MissingColumnsError](err)
	return noHeader || errors.Is(err, table.ErrBinary) || errors.Is(err, ErrNotJSON)
}

// sinkError is an error of the Sink, which no other file would get past.
type sinkError struct{ error }

func (e sinkError) Unwrap() error { return e.error }

// markedSink returns each error of a Sink as a sinkError.
type markedSink struct{ Sink }

func mark(err error) error {
	if err == nil {
		return nil
	}
	return sinkError{err}
}

func (s markedSink) Offer(line int, data []byte) (fault, err error) {
	fault, err = s.Sink.Offer(line, data)
	return fault, mark(err)
}

func (s markedSink) Reject(line int, data []byte, fault error) error {
	return mark(s.Sink.Reject(line, data, fault))
}
