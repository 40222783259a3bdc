//go:build unix

package chdb

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/ebitengine/purego"
	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// RunIfAsked runs the engine and exits, if Start began this process, and otherwise returns at once.
// It cannot be an init function: Go holds back calls from the library's threads until main has begun.
func RunIfAsked() {
	canRun.Store(true)
	if len(os.Args) != 5 || os.Args[1] != childCommand || os.Getenv(secretVariable) == "" {
		return
	}
	if err := serve(os.Args[2], os.Args[3], os.Args[4]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

func serve(libraryPath, dir, database string) error {
	signal.Ignore(os.Interrupt, syscall.SIGTERM) // a service manager sends them to us as well as to the parent
	signal.Ignore(syscall.SIGPIPE)               // on one of the library's threads, Go would die of a write to a closed socket
	running, err := followParent()
	if err != nil {
		return err
	}
	defer running.Close()
	lock := flock.New(filepath.Join(dir, "engine.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if err := removeUnfinished(dir); err != nil {
		return err
	}

	library, err := purego.Dlopen(libraryPath, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("%w: delete %s to have it fetched again", err, libraryPath)
	}
	var (
		setSignalHandlers func(enabled int32)
		run               func(argc int32, argv **byte) uintptr
	)
	err = errors.Join(bind(&setSignalHandlers, library, "chdb_set_signal_handlers_enabled"), bind(&run, library, "chdb_query_cmdline"))
	if err == nil {
		err = guardWrites(library, libraryPath, dir)
	}
	if err != nil {
		return fmt.Errorf("%w: replace %s with libchdb %s", err, libraryPath, Version)
	}
	setSignalHandlers(0) // ClickHouse's would swallow the signals that Go's runtime relies on

	// The engine serves for as long as its last statement reads the pipe.
	script := fmt.Sprintf(`CREATE DATABASE IF NOT EXISTS %s;
		SYSTEM START LISTEN HTTP;
		SELECT concat('%s', toString(getServerPort('http_port'))) INTO OUTFILE '/dev/stdout' APPEND FORMAT LineAsString;
		SELECT count() FROM file('/dev/fd/%d', LineAsString) SETTINGS storage_file_read_method = 'read'`, database, portReport, running.Fd())
	args := []string{"clickhouse", "--path=" + dir, "--config-file=" + filepath.Join(dir, "config.xml"), "--listen_host=127.0.0.1", "--logger.console=0", "--query=" + script}
	argv := make([]*byte, len(args))
	for i, arg := range args {
		argv[i] = &append([]byte(arg), 0)[0]
	}
	run(int32(len(argv)), &argv[0]) // it writes any error to standard error
	return nil
}

func bind(function any, library uintptr, name string) error {
	symbol, err := purego.Dlsym(library, name)
	if err == nil {
		purego.RegisterFunc(function, symbol)
	}
	return err
}

// followParent returns a pipe that ends when the parent asks us to stop, and exits if the parent dies.
// It leaves /dev/null as standard input, which the engine would take for a table.
func followParent() (*os.File, error) {
	moved, err := unix.Dup(0)
	if err != nil {
		return nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	running, stop, err := os.Pipe()
	go func() {
		for lifeline := os.NewFile(uintptr(moved), "lifeline"); ; _ = stop.Close() {
			if _, err := lifeline.Read(make([]byte, 1)); err != nil {
				syscall.Exit(1)
			}
		}
	}()
	return running, errors.Join(err, unix.Dup2(int(null.Fd()), 0))
}

// detach keeps Ctrl-C from the child, which is stopped last.
func detach(child *exec.Cmd) { child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func whilePaused(child *os.Process, do func() error) error {
	if err := child.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	defer child.Signal(syscall.SIGCONT) //nolint:errcheck // it fails only if the engine has ended
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(child.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		return errors.Join(errors.New("the embedded ClickHouse is restarting: try again"), err)
	}
	return do()
}
