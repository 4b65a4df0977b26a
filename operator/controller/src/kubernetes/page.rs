//! A page of a list, read an item at a time as it arrives. A hundred objects can be 150 MB.

use std::io;

use futures::{AsyncBufRead, AsyncBufReadExt};
use kube::api::ListMeta;
use serde::de::IgnoredAny;

use super::client::RESPONSE_TIMEOUT;

/// Passes on the text of each item, and returns the page's metadata. A page that is cut short is an error.
pub async fn read(
    source: impl AsyncBufRead + Unpin,
    mut each: impl FnMut(&str) -> serde_json::Result<()>,
) -> io::Result<ListMeta> {
    let mut json = Json { source, buffer: Vec::new(), start: 0 };
    let mut metadata = None;
    json.expect(b'{').await?;
    while !json.ends_with(b'}').await? {
        let key: String = serde_json::from_str(json.value().await?)?;
        json.expect(b':').await?;
        if key == "items" && json.take(b'[').await? {
            while !json.ends_with(b']').await? {
                each(json.value().await?)?;
            }
        } else if key == "metadata" {
            metadata = Some(serde_json::from_str(json.value().await?)?);
        } else {
            json.value().await?;
        }
    }
    metadata.ok_or_else(not_a_list)
}

fn not_a_list() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the answer is not a list")
}

/// Reads the punctuation between values, and leaves the values to serde.
struct Json<R> {
    source: R,
    buffer: Vec<u8>,
    /// Of what is still to be read.
    start: usize,
}

impl<R: AsyncBufRead + Unpin> Json<R> {
    async fn take(&mut self, punctuation: u8) -> io::Result<bool> {
        loop {
            match self.buffer.get(self.start) {
                Some(byte) if byte.is_ascii_whitespace() => self.start += 1,
                Some(&byte) => {
                    self.start += usize::from(byte == punctuation);
                    return Ok(byte == punctuation);
                }
                None => self.read_more().await?,
            }
        }
    }

    async fn expect(&mut self, punctuation: u8) -> io::Result<()> {
        if self.take(punctuation).await? { Ok(()) } else { Err(not_a_list()) }
    }

    /// Moves on to the next member of a list or map, unless there is none.
    async fn ends_with(&mut self, bracket: u8) -> io::Result<bool> {
        self.take(b',').await?;
        self.take(bracket).await
    }

    async fn value(&mut self) -> io::Result<&str> {
        loop {
            let unread = &self.buffer[self.start..];
            let mut values = serde_json::Deserializer::from_slice(unread).into_iter::<IgnoredAny>();
            // A number may go on in the next chunk.
            if values.next().is_some_and(|value| value.is_ok()) && values.byte_offset() < unread.len() {
                let range = self.start..self.start + values.byte_offset();
                self.start = range.end;
                return str::from_utf8(&self.buffer[range]).map_err(|_| not_a_list());
            }
            self.read_more().await?;
        }
    }

    /// Doubles what is unread, so that a large value is not scanned again for every chunk.
    async fn read_more(&mut self) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let before = self.buffer.len();
        while self.buffer.len() <= before * 2 {
            let chunk = tokio::time::timeout(RESPONSE_TIMEOUT, self.source.fill_buf()).await??;
            let length = chunk.len();
            if length == 0 {
                break;
            }
            self.buffer.extend_from_slice(chunk);
            self.source.consume_unpin(length);
        }
        if self.buffer.len() == before { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::{StreamExt, TryStreamExt, stream};

    use super::*;

    const PAGE: &str = r#"{"kind":"List", "n":-1.5e3, "items":[{"a":"],é\""},
        {"b":[1.25,{}]}],"metadata":{"continue":"next"}}"#;

    fn in_chunks(text: &[u8], size: usize) -> impl AsyncBufRead + Unpin {
        stream::iter(text.chunks(size)).map(Ok).into_async_read()
    }

    #[tokio::test]
    async fn a_page_reads_the_same_wherever_it_is_split_and_never_if_it_is_cut_short() {
        for size in 1..PAGE.len() {
            let mut items = Vec::new();
            let each = |item: &str| {
                items.push(item.to_owned());
                Ok(())
            };
            let metadata = read(in_chunks(PAGE.as_bytes(), size), each).await;
            assert_eq!(metadata.unwrap().continue_.as_deref(), Some("next"));
            assert_eq!(items, [r#"{"a":"],é\""}"#, r#"{"b":[1.25,{}]}"#]);
            assert!(read(in_chunks(&PAGE.as_bytes()[..size], 7), |_| Ok(())).await.is_err(), "{size}");
        }
    }

    #[tokio::test]
    async fn only_about_one_item_is_held_at_a_time() {
        let item = format!(r#"{{"a":"{}"}}"#, "b".repeat(10_000));
        let page = format!(r#"{{"metadata":{{}},"items":[{}]}}"#, vec![&*item; 100].join(","));
        let (held, mut count) = (Cell::new(0), 0);
        let chunks = stream::iter(page.as_bytes().chunks(1000)).inspect(|chunk| held.set(held.get() + chunk.len()));
        let each = |text: &str| {
            assert!(held.get() < 3 * item.len());
            held.set(held.get() - text.len());
            count += 1;
            Ok(())
        };
        read(chunks.map(Ok).into_async_read(), each).await.unwrap();
        assert_eq!(count, 100);
    }
}
