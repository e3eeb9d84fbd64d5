// A net/http server with a shutdown that loses no request, for Linux. docs/drill.md explains it.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

// SO_BINDTOIFINDEX, which the syscall package is too old to name.
const soBindToIfindex = 62

var draining atomic.Bool

func main() {
	grace := time.Duration(setting("IDLE_GRACE_MS", 250)) * time.Millisecond
	timeout := time.Duration(setting("SHUTDOWN_TIMEOUT_MS", 8000)) * time.Millisecond
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	address := net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: setting("PORT", 3800)}
	listener, err := net.ListenTCP("tcp", &address)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on http://%s", listener.Addr())

	activity := make(chan struct{}, 1)
	server := &http.Server{
		Handler: closeIfDraining(routes()),
		ConnState: func(net.Conn, http.ConnState) {
			select {
			case activity <- struct{}{}:
			default:
			}
		},
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()

	<-signals
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	draining.Store(true)
	if err := refuseNewConnections(listener); err != nil {
		log.Printf("cannot refuse new connections, so some may be reset: %v", err)
	} else {
		waitUntilQuiet(ctx, activity, grace)
	}
	if err := server.Shutdown(ctx); err != nil {
		log.Fatalf("forcing the exit: %v", err)
	}
}

// Not SetKeepAlivesEnabled(false), which also closes the idle connections at once.
func closeIfDraining(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if draining.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

func refuseNewConnections(listener *net.TCPListener) error {
	const noSuchInterface = math.MaxInt32
	socket, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	if err := socket.Control(func(fd uintptr) {
		failure = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, soBindToIfindex, noSuchInterface)
	}); err != nil {
		return err
	}
	return failure
}

func waitUntilQuiet(ctx context.Context, activity <-chan struct{}, grace time.Duration) {
	for {
		select {
		case <-activity:
		case <-time.After(grace):
			return
		case <-ctx.Done():
			return
		}
	}
}

func routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
		ms, err := strconv.Atoi(r.FormValue("ms"))
		if err != nil {
			http.Error(w, "ms must be a number", http.StatusBadRequest)
			return
		}
		time.Sleep(time.Duration(ms) * time.Millisecond)
		io.WriteString(w, "slow result\n")
	})
	return mux
}

func setting(name string, fallback int) int {
	text, isSet := os.LookupEnv(name)
	if !isSet {
		return fallback
	}
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		log.Fatalf("%s must be a whole number in range", name)
	}
	return int(number)
}
