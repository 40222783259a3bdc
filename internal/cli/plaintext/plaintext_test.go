package plaintext

import (
	"strings"
	"testing"
)

func TestTerminalControlsBecomeInert(t *testing.T) {
	const hostile = "a\x1b[2J\u009b\u202e\té\r\n"
	if got := Line(hostile); got != "a�[2J�� é  " {
		t.Errorf("Line gives %q", got)
	}
	var out strings.Builder
	w := NewWriter(&out)
	for _, b := range []byte(hostile) { // a control may be split between writes
		_, _ = w.Write([]byte{b})
	}
	if out.String() != "a�[2J��\té�\n" {
		t.Errorf("the writer gives %q", out.String())
	}
}
