package chdb

import (
	"errors"
	"os"
	"os/exec"
)

// RunIfAsked does nothing, as there is no libchdb for Windows.
func RunIfAsked() {}

func detach(*exec.Cmd) {}

func whilePaused(*os.Process, func() error) error { return errors.ErrUnsupported }
