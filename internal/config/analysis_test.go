package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/config"
)

func TestMistakenAnalysisSettingsAreRefused(t *testing.T) {
	for yaml, cause := range map[string]string{
		"metrics: {gold: {aggregate: median}}":            "use sum, last, max, mean",
		"metrics: {gold: {aggregate: max, sql: count()}}": "both sql and aggregate",
		"metrics: {sessions: {sql: count()}}":             "is built in",
		"metrics: {gold: {combine: max}}":                 "combine",
		"guardrails: [gold, gold]":                        "each metric once",
	} {
		if _, err := config.Parse([]byte(yaml), "questlog.yaml"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error that says %q", yaml, err, cause)
		}
	}
}

func TestNoGuardrailsIsLoggedApartFromTheDefault(t *testing.T) {
	for yaml, logged := range map[string]bool{"guardrails: []": true, "primary: gold": false} {
		c, err := config.Parse([]byte(yaml), "questlog.yaml")
		if err != nil {
			t.Fatal(err)
		}
		if event, err := c.Declaration(time.Now()); err != nil || strings.Contains(string(event), `"guardrails":[]`) != logged {
			t.Errorf("%s is logged as %s (%v)", yaml, event, err)
		}
	}
}
