//go:build !linux

package testkit

import "os/exec"

// Only Linux has a parent-death signal, and only there do tests run as root.

func dieWithParent(*exec.Cmd) {}

func dropRoot(*exec.Cmd) error { return nil }
