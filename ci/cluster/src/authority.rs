//! The kubelet gives a registration socket's path as `:authority`, which `h2` refuses as malformed.
//! So on that socket the field is overwritten, in place, before the server reads it.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::UnixStream;

const PREFACE_BYTES: usize = 24;
const HEADERS_FRAME: u8 = 1;
/// HPACK's "literal to be indexed, whose name is `:authority`".
const AUTHORITY: u8 = 0x41;

pub(crate) fn mended(mut client: UnixStream) -> DuplexStream {
    let (server, relay) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let (mut from_client, mut to_client) = client.split();
        let (mut from_server, mut to_server) = tokio::io::split(relay);
        let inward = async {
            let mut preface = [0; PREFACE_BYTES];
            from_client.read_exact(&mut preface).await?;
            to_server.write_all(&preface).await?;
            let mut head = [0; 9];
            while from_client.read_exact(&mut head).await.is_ok() {
                let length = u32::from_be_bytes([0, head[0], head[1], head[2]]);
                let mut body = vec![0; length as usize];
                from_client.read_exact(&mut body).await?;
                if head[3] == HEADERS_FRAME {
                    mend(&mut body);
                }
                to_server.write_all(&[&head[..], &body].concat()).await?;
            }
            io::Result::Ok(())
        };
        tokio::select! {
            _ = inward => {}
            _ = tokio::io::copy(&mut from_server, &mut to_client) => {}
        }
    });
    server
}

/// Reads only as much HPACK as Go's client uses for the pseudo-headers, which come first.
fn mend(block: &mut [u8]) -> Option<()> {
    let mut at = 0;
    loop {
        let field = *block.get(at)?;
        at += 1;
        match field {
            0x80..=0xfe => {}
            0x41..=0x47 => {
                // The top bit says that the value is Huffman-coded.
                let length = block.get(at)? & 0x7f;
                let value = at + 1..at + 1 + usize::from(length);
                if field == AUTHORITY && length < 0x7f {
                    block[at] = length;
                    block.get_mut(value)?.fill(b'x');
                    return Some(());
                }
                at = value.end;
            }
            _ => return None,
        }
    }
}
