package schemacache

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// The engines allow a provider the same times.
const (
	startTimeout = time.Minute
	stopTimeout  = 2 * time.Second
)

var errHandshake = errors.New("the provider did not offer protocol 5 or 6 on a Unix socket")

// launcher starts providers as one target's engine would.
type launcher struct {
	env     []string
	dir     string
	sockets string
}

// process is a real provider.
type process struct {
	protocol int
	conn     *grpc.ClientConn
	group    *group
	exited   chan struct{}
	exit     *os.ProcessState // set once exited is closed
	stdout   *os.File
	readers  sync.WaitGroup
}

func (l launcher) start(ctx context.Context, provider Provider) (*process, error) {
	program, err := executable(provider)
	if err != nil {
		return nil, err
	}
	stdout, providerEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	command := exec.Command(program)
	command.Dir, command.Stdout = l.dir, providerEnd
	command.Env = slices.Concat(l.env, []string{magicCookie, "PLUGIN_PROTOCOL_VERSIONS=5,6", "PLUGIN_UNIX_SOCKET_DIR=" + l.sockets})
	group, err := startInGroup(command)
	providerEnd.Close()
	if err != nil {
		stdout.Close()
		return nil, err
	}

	p := &process{group: group, stdout: stdout, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = command.Wait() // the state says the same
		p.exit = command.ProcessState
	}()
	if err := p.connect(ctx, l.dir); err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

// executable finds the program in a package by the engines' rule.
func executable(provider Provider) (string, error) {
	entries, err := os.ReadDir(provider.Dir)
	if err != nil {
		return "", err
	}
	prefix := "terraform-provider-" + path.Base(provider.Address)
	for _, entry := range entries {
		rest, named := strings.CutPrefix(entry.Name(), prefix)
		if named && !entry.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return filepath.Join(provider.Dir, entry.Name()), nil
		}
	}
	return "", fmt.Errorf("%s holds no %s", provider.Dir, prefix)
}

func (p *process) connect(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { p.stdout.Close() })()
	line, err := bufio.NewReader(p.stdout).ReadSlice('\n')
	if err != nil {
		return fmt.Errorf("the provider did not start: %w", errors.Join(ctx.Err(), err))
	}
	var socket string
	if p.protocol, socket, err = parseHandshake(string(line)); err != nil {
		return err
	}
	if !filepath.IsAbs(socket) {
		socket = filepath.Join(dir, socket)
	}
	p.conn, err = dial(socket)
	if err != nil {
		return err
	}
	p.readers.Go(func() { _, _ = io.Copy(io.Discard, p.stdout) })
	p.readers.Go(p.discardPrints)
	return nil
}

// parseHandshake reads a line such as "1|6|unix|/tmp/plugin1|grpc|".
func parseHandshake(line string) (protocol int, socket string, err error) {
	parts := strings.Split(strings.TrimSpace(line), "|")
	if len(parts) < 5 || parts[0] != "1" || parts[2] != "unix" || parts[4] != "grpc" {
		return 0, "", errHandshake
	}
	protocol, err = strconv.Atoi(parts[1])
	if err != nil || schemaMethods[protocol] == "" {
		return 0, "", errHandshake
	}
	return protocol, parts[3], nil
}

func dial(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
}

// discardPrints takes what the provider prints, for it blocks if nobody does.
func (p *process) discardPrints() {
	var message []byte
	stream, err := p.conn.NewStream(context.Background(), &grpc.StreamDesc{ServerStreams: true}, stdioMethod)
	if err == nil {
		err = stream.SendMsg(&message)
	}
	for err == nil {
		err = stream.RecvMsg(&message)
	}
}

func (p *process) call(ctx context.Context, method string, request []byte) ([]byte, error) {
	var response []byte
	err := p.conn.Invoke(ctx, method, &request, &response)
	return response, err
}

// stop lets the provider clean up, then kills whatever is left of it. It is an
// error if the provider had already gone.
func (p *process) stop() error {
	defer p.kill()
	select {
	case <-p.exited:
		return fmt.Errorf("the provider ended by itself: %s", p.exit)
	default:
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	_, _ = p.call(ctx, shutdownMethod, nil) // it hangs up instead of answering
	select {
	case <-p.exited:
	case <-ctx.Done():
	}
	return nil
}

func (p *process) kill() {
	p.group.kill()
	<-p.exited
	p.stdout.Close()
	if p.conn != nil {
		p.conn.Close()
	}
	p.readers.Wait()
}
