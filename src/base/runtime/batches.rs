//! Questions that are answered many at a time, because a round trip costs more than one more question in it.
//!
//! There is no timer. A lone question goes out at once, and a batch is whatever arrived while the last one was being
//! answered, so batches grow with the load. A question never joins a batch that has already been taken.

use tokio::sync::{mpsc, oneshot};

type Asked<Q, A> = (Q, oneshot::Sender<A>);

/// A queue with room for `waiting_max` questions, which one task takes in batches of up to `batch_max`.
pub fn batches<Q, A>(waiting_max: usize, batch_max: usize) -> (Asker<Q, A>, Batches<Q, A>) {
    let (sender, receiver) = mpsc::channel(waiting_max);
    (Asker(sender), Batches { receiver, batch_max })
}

pub struct Asker<Q, A>(mpsc::Sender<Asked<Q, A>>);

impl<Q, A> Asker<Q, A> {
    /// `None` if the queue is full. A task that this wakes runs after those that are already runnable on its core, so
    /// their questions make the same batch.
    pub fn ask(&self, question: Q) -> Option<oneshot::Receiver<A>> {
        let (reply, answer) = oneshot::channel();
        self.0.try_send((question, reply)).ok().map(|()| answer)
    }
}

pub struct Batches<Q, A> {
    receiver: mpsc::Receiver<Asked<Q, A>>,
    batch_max: usize,
}

impl<Q, A> Batches<Q, A> {
    /// Waits for at least one question. `None` once nobody can ask any more.
    pub async fn next(&mut self) -> Option<(Vec<Q>, Replies<A>)> {
        let mut received = Vec::new();
        let count = self.receiver.recv_many(&mut received, self.batch_max).await;
        let (questions, replies) = received.into_iter().unzip();
        (count > 0).then_some((questions, Replies(replies)))
    }
}

/// The way back to each asker of a batch. One that is given no answer gets an error.
pub struct Replies<A>(Vec<oneshot::Sender<A>>);

impl<A> Replies<A> {
    /// `answers` are in the order of the questions.
    pub fn send(self, answers: impl IntoIterator<Item = A>) {
        self.0.into_iter().zip(answers).for_each(|(reply, answer)| drop(reply.send(answer)));
    }

    /// Answers the first `count` questions now, ahead of the rest.
    pub fn send_first(&mut self, count: usize, answers: impl IntoIterator<Item = A>) {
        Self(self.0.drain(..count).collect()).send(answers);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn batches_keep_their_order_and_their_bounds() {
        let (asker, mut batches) = batches::<usize, usize>(6, 3);
        let answers = [1, 9, 2, 3, 4, 20].map(|size| asker.ask(size).unwrap());
        assert!(asker.ask(0).is_none());

        let mut taken = Vec::new();
        while let Some((sizes, replies)) = batches.next().now_or_never().flatten() {
            replies.send(sizes.iter().map(|size| size * 2));
            taken.push(sizes);
        }
        assert_eq!(taken, [[1, 9, 2], [3, 4, 20]]);
        assert_eq!(answers.map(|mut answer| answer.try_recv().unwrap()), [2, 18, 4, 6, 8, 40]);
    }
}
