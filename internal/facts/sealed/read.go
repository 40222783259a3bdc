package sealed

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/wire"
)

// Events is what a Writer packed, with the fields yet to be read. Its text shares the memory of the bytes.
type Events struct {
	// Names has that of each field that any event has.
	Names  []string
	Shapes []Shape
	// Times and ShapeOf have each event's time, and the place of its shape.
	Times   []int64
	ShapeOf []int

	columns []string
}

// A Shape is what some events have in common.
type Shape struct {
	Type string
	// Fields has the places in Names of those that they have.
	Fields []int
	ways   []int
}

// Read unpacks all but the values of fields.
func Read(data string) (*Events, error) {
	r := wire.NewReader(data)
	if found := r.Count(math.MaxInt32); found > version {
		return nil, fmt.Errorf("sealed events are of version %d, and this release reads up to %d: upgrade it", found, version)
	}
	e := &Events{Names: make([]string, r.Len())}
	for i := range e.Names {
		e.Names[i] = r.Text()
	}
	shapes, shapeOfEach, lowBytes, highBytes := wire.NewReader(r.Text()), wire.NewReader(r.Text()), r.Text(), wire.NewReader(r.Text())
	for range e.Names {
		e.columns = append(e.columns, r.Text())
	}
	for shapes.Rest() != "" {
		shape, err := readShape(shapes.Text(), len(e.Names))
		if err != nil {
			return nil, err
		}
		e.Shapes = append(e.Shapes, shape)
	}
	if len(e.Shapes) == 0 {
		return nil, wire.ErrDamaged
	}
	e.Times, e.ShapeOf = make([]int64, len(lowBytes)), make([]int, len(lowBytes))
	var time int64
	for i := range e.Times {
		time += highBytes.Int()<<8 | int64(lowBytes[i])
		e.Times[i], e.ShapeOf[i] = time, shapeOfEach.Count(len(e.Shapes)-1)
	}
	return e, errors.Join(r.Close(), shapes.Close(), shapeOfEach.Close(), highBytes.Close())
}

func readShape(data string, names int) (Shape, error) {
	r := wire.NewReader(data)
	shape := Shape{Type: r.Text()}
	for names > 0 && r.Rest() != "" {
		code := r.Count(names*ways - 1)
		shape.Fields, shape.ways = append(shape.Fields, code/ways), append(shape.ways, code%ways)
	}
	return shape, r.Close()
}

// Values passes visit, in order, the place and the value of each event that has one of the Names.
func (e *Events) Values(name int, visit func(event int, f metric.Field)) error {
	const absent = -1
	wayOf := slices.Repeat([]int{absent}, len(e.Shapes))
	for i, shape := range e.Shapes {
		if at := slices.Index(shape.Fields, name); at >= 0 {
			wayOf[i] = shape.ways[at]
		}
	}
	c := columnReader{Reader: wire.NewReader(e.columns[name])}
	for event, shape := range e.ShapeOf {
		if way := wayOf[shape]; way != absent {
			visit(event, c.read(way))
		}
	}
	return c.Close()
}

type columnReader struct {
	*wire.Reader
	texts []string
}

func (c *columnReader) read(way int) metric.Field {
	switch way {
	case asNumber:
		return metric.Field{Kind: metric.Numeric, Number: c.Number()}
	case asDigits:
		return metric.Field{Kind: metric.Numeric, Number: math.Float64frombits(c.Uint64()), Text: c.readText()}
	case asFalse:
		return metric.Field{Kind: metric.Boolean}
	case asTrue:
		return metric.Field{Kind: metric.Boolean, Number: 1}
	case asObject:
		return metric.Field{Kind: metric.Object}
	case asList:
		return metric.Field{Kind: metric.List, Text: c.readText()}
	}
	return metric.Field{Kind: metric.Text, Text: c.readText()}
}

func (c *columnReader) readText() string {
	if back := c.Count(len(c.texts)); back > 0 {
		return c.texts[len(c.texts)-back]
	}
	c.texts = append(c.texts, c.Text())
	return c.texts[len(c.texts)-1]
}
