package config_test

import (
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/internal/config"
)

func TestDateMayHaveAnySpellingWithOneReading(t *testing.T) {
	for _, text := range []string{"2027-01-19", "19/01/2027", "1/19/2027", "19 Jan 2027", "2027-01-19t01:00:00+01:00", "2027-01-19T01:00:00+0100"} {
		var got config.Instant
		if err := yaml.Unmarshal([]byte(text), &got); err != nil || !got.Equal(time.Date(2027, 1, 19, 0, 0, 0, 0, time.UTC)) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
