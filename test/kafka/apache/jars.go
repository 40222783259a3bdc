package apache

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

//go:embed pom.xml
var pom []byte

// classPath has Maven fetch a version's jars, unless it has done so before.
func classPath(ctx context.Context, version, scratch string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	listing := filepath.Join(cache, "questlog", "kafka-"+version+".classpath")
	if known, err := os.ReadFile(listing); err == nil && !slices.ContainsFunc(filepath.SplitList(string(known)), missing) {
		return string(known), nil
	}
	project := filepath.Join(scratch, "pom.xml")
	if err := os.WriteFile(project, pom, 0o600); err != nil {
		return "", err
	}
	said, err := exec.CommandContext(ctx, "mvn", "--quiet", "--batch-mode", "--file", project, "-Dkafka.version="+version,
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath", "-Dmdep.outputFile="+listing).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("fetch Kafka %s, which needs Maven and Java 17 or later: %w\n%s", version, err, said)
	}
	fetched, err := os.ReadFile(listing)
	return string(fetched), err
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}
