// Package protocol is manent's plugin protocol, generated from manent.proto.
package protocol

//go:generate go run ./generate
