package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/grpc"
)

const (
	// drainTime and the engine's grace period together fit into manent's two minutes.
	drainTime = 15 * time.Second
	// replyTime is for the last replies to be sent, which gRPC gives no way to wait for.
	replyTime  = 200 * time.Millisecond
	parentPoll = time.Second

	shutdownCall = "/plugin.GRPCController/Shutdown"
)

// stop starts nothing new, lets running applies go on for a while, and then
// interrupts them. It returns when every engine has saved its state.
func (s *server) stop(reason string) {
	s.logger.Info("tfdeploy: stopping", "reason", reason)
	if p := s.configured.Load(); p != nil {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		_ = p.Drain(ctx) // What has not finished is interrupted next.
	}
	_ = s.calls.Halt(context.Background(), context.Canceled)
	time.Sleep(replyTime)
}

// stopBeforeShutdown holds back the answer to go-plugin's request to shut down.
// manent waits for that answer, and kills the plugin two seconds after it.
func (s *server) stopBeforeShutdown(ctx context.Context, request any, call *grpc.UnaryServerInfo, answer grpc.UnaryHandler) (any, error) {
	if call.FullMethod == shutdownCall {
		s.stop("manent is shutting down")
	}
	return answer(ctx, request)
}

// stopWhenTold ends the plugin after a signal, and when manent has died, which go-plugin
// does not notice. go-plugin ignores SIGINT, since Ctrl-C reaches manent too.
func (s *server) stopWhenTold(transport *grpc.Server) {
	// A log line to a dead manent must not end the process. Ignoring the signal would pass that on to the engine.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	parent := os.Getppid()
	go func() {
		s.stop(awaitEnd(signals, parent))
		transport.Stop()
	}()
}

func awaitEnd(signals <-chan os.Signal, parent int) (reason string) {
	for os.Getppid() == parent {
		select {
		case received := <-signals:
			return received.String()
		case <-time.After(parentPoll):
		}
	}
	return "manent has died"
}
