package schemacache

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

// server is what the engine takes for one provider.
type server struct {
	relay    *Relay
	provider Provider
	schema   *schema
	socket   string
	stop     func()
	served   atomic.Int32
	sessions sync.Map // a set of *session
}

func serve(relay *Relay, provider Provider, cut *schema) (*server, error) {
	socket := filepath.Join(relay.launcher.sockets, strconv.Itoa(len(relay.servers)))
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	s := &server{relay: relay, provider: provider, schema: cut, socket: socket}
	rpc := grpc.NewServer(
		grpc.UnknownServiceHandler(s.handle),
		grpc.StatsHandler(s),
		grpc.ForceServerCodec(rawCodec{}),
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.WaitForHandlers(true),
	)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := rpc.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			relay.distrust(provider, err)
		}
	})
	s.stop = func() {
		rpc.Stop()
		serving.Wait()
	}
	return s, nil
}

func (s *server) handle(_ any, stream grpc.ServerStream) error {
	ctx := stream.Context()
	method, _ := grpc.Method(ctx)
	if method == stdioMethod || method == brokerMethod {
		// An open stream keeps the engine from replacing an idle connection,
		// which would lose the provider's configuration.
		<-ctx.Done()
		return nil
	}
	var request []byte
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	response, err := s.answer(ctx, method, request)
	if err != nil {
		// The error's own text is left out: a provider can put secrets in it.
		if code := status.Code(err); code != codes.Unimplemented && ctx.Err() == nil {
			s.relay.distrust(s.provider, fmt.Errorf("%s failed: %s", path.Base(method), code))
		}
		return err
	}
	return stream.SendMsg(&response)
}

func (s *server) answer(ctx context.Context, method string, request []byte) ([]byte, error) {
	current := ctx.Value(sessionKey{}).(*session)
	switch call := path.Base(method); {
	case method == schemaMethods[s.schema.Protocol]:
		s.served.Add(1)
		return s.schema.types, nil
	case method == identityMethods[s.schema.Protocol] && s.schema.HasIdentities:
		return s.schema.identities, nil
	case method == identityMethods[s.schema.Protocol]:
		return nil, status.Error(codes.Unimplemented, "the provider has no identity schemas")
	case call == "ApplyResourceChange" || call == "InvokeAction":
		return nil, status.Error(codes.PermissionDenied, "the schema cache serves only plans")
	case strings.HasPrefix(call, "Configure"):
		current.configured.Store(true)
		s.retireValidators()
	case strings.HasPrefix(call, "ValidateResource") || strings.HasPrefix(call, "ValidateData"):
		current.validated.Store(true)
	}
	return current.call(ctx, method, request)
}

// retireValidators frees the memory of the providers that validated the module.
// A reattached engine never closes them, but it has finished with them once it
// configures another.
func (s *server) retireValidators() {
	for key := range s.sessions.Range {
		key.(*session).retireIfValidator()
	}
}

type sessionKey struct{}

// TagConn gives each connection a session. With the methods below it makes a
// [stats.Handler], the only way that gRPC tells a server about connections.
func (s *server) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	opened := &session{server: s}
	s.sessions.Store(opened, true)
	return context.WithValue(ctx, sessionKey{}, opened)
}

func (s *server) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		closed := ctx.Value(sessionKey{}).(*session)
		s.sessions.Delete(closed)
		closed.close()
	}
}

func (*server) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (*server) HandleRPC(context.Context, stats.RPCStats) {}
