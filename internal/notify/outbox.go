package notify

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// longestQueue bounds the memory that a dead receiver costs.
const longestQueue = 200

// Retries are the tries at one letter: four, over about half a minute.
var Retries = wait.Backoff{Steps: 4, Duration: 2 * time.Second, Factor: 3, Jitter: 0.1}

// Letter is a notice for one receiver.
type Letter struct {
	Notice
	// Policy names the receiver, and Secret is the receiver's, in the notice's namespace.
	Policy *rebootv1.RebootPolicy
	Secret string
}

// Result is what became of a letter.
type Result string

// The results.
const (
	Sent    Result = "sent"
	Failed  Result = "failed"
	Dropped Result = "dropped"
)

// Outbox sends letters in order. Each receiver has its own queue and goroutine, so a dead one holds up no other.
type Outbox struct {
	// Secrets is read at every try, so that a mended Secret takes effect at once.
	Secrets client.Reader
	Retries wait.Backoff
	// Report is called once for each letter. The error says why it has Failed.
	Report func(Letter, Result, error)

	mutex sync.Mutex
	// queues has a key for as long as that receiver's goroutine runs.
	queues map[client.ObjectKey][]Letter
}

// Post returns at once. If the receiver's queue is full, its oldest letter is dropped. Sending ends with the context.
func (o *Outbox) Post(ctx context.Context, letter Letter) {
	receiver := client.ObjectKey{Namespace: letter.Namespace, Name: letter.Secret}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.queues == nil {
		o.queues = map[client.ObjectKey][]Letter{}
	}
	queue, running := o.queues[receiver]
	if len(queue) == longestQueue {
		o.Report(queue[0], Dropped, nil)
		queue = queue[1:]
	}
	o.queues[receiver] = append(queue, letter)
	if !running {
		go o.serve(ctx, receiver)
	}
}

func (o *Outbox) serve(ctx context.Context, receiver client.ObjectKey) {
	for letter, found := o.next(receiver); found; letter, found = o.next(receiver) {
		switch err := o.deliver(ctx, receiver, letter.Notice); {
		case err == nil:
			o.Report(letter, Sent, nil)
		case ctx.Err() != nil:
			o.Report(letter, Dropped, nil)
		default:
			o.Report(letter, Failed, err)
		}
	}
}

func (o *Outbox) next(receiver client.ObjectKey) (Letter, bool) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	queue := o.queues[receiver]
	if len(queue) == 0 {
		delete(o.queues, receiver)
		return Letter{}, false
	}
	o.queues[receiver] = queue[1:]
	return queue[0], true
}

func (o *Outbox) deliver(ctx context.Context, secret client.ObjectKey, notice Notice) error {
	last := ctx.Err()
	_ = wait.ExponentialBackoffWithContext(ctx, o.Retries, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, sendTimeout)
		defer cancel()
		var receiver *Receiver
		if receiver, last = ReadReceiver(ctx, o.Secrets, secret); last == nil {
			last = receiver.Send(notice)
		}
		return last == nil, nil
	})
	return last
}
