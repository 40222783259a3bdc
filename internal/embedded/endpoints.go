package embedded

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/segmentio/kafka-go/sasl/plain"

	"github.com/questlog/questlog/pipeline"
)

// formatVersion is the version of the data folder's layout.
const formatVersion = 1

// Endpoints is the content of endpoints.json, which the holder of a folder
// writes for other commands and for the user's own tools.
type Endpoints struct {
	Format int    `json:"format"`
	Kafka  string `json:"kafka"`
	// KafkaUser and KafkaPassword are a login by SASL PLAIN.
	KafkaUser     string `json:"kafka_user,omitempty"`
	KafkaPassword string `json:"kafka_password,omitempty"`
	// KafkaOpen is set while there are no keys, and the broker also serves clients that do not log in.
	KafkaOpen bool `json:"kafka_open,omitempty"`
	// ClickHouse is a DSN that may do anything, and Analyst is one that may only read the views.
	ClickHouse string `json:"clickhouse"`
	Analyst    string `json:"clickhouse_analyst"`
	Holder     Holder `json:"holder"`
}

// Holder describes the process that runs a folder's servers.
type Holder struct {
	// Lasting is true of a process that runs until it is stopped, and false of
	// a "passing" holder: a command that holds the folder only while it does its work.
	Lasting bool `json:"lasting"`
	// Learner says whether it runs a learner. One that does also runs an ingest, and so does any passing holder.
	Learner bool `json:"learner"`
}

// KafkaConfig is how to reach the broker.
func (e Endpoints) KafkaConfig() pipeline.KafkaConfig {
	config := pipeline.KafkaConfig{Brokers: []string{e.Kafka}}
	if e.KafkaPassword != "" {
		config.SASL = plain.Mechanism{Username: e.KafkaUser, Password: e.KafkaPassword}
	}
	return config
}

func (f *Folder) endpointsPath() string { return filepath.Join(f.dir, "endpoints.json") }

func (f *Folder) readEndpoints() error {
	data, err := os.ReadFile(f.endpointsPath())
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &f.Endpoints); err != nil {
		return fmt.Errorf("%s is damaged (%w): stop questlog and delete that file", f.endpointsPath(), err)
	}
	if f.Format > formatVersion {
		return fmt.Errorf("%s was written by a newer Questlog (format %d): upgrade this one", f.dir, f.Format)
	}
	return nil
}

func (f *Folder) writeEndpoints(endpoints Endpoints) error {
	data, err := json.MarshalIndent(endpoints, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(f.endpointsPath(), append(data, '\n'), f.dir)
}
