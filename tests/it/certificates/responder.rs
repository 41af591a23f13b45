use std::{
    io::{Read, Write},
    net::{TcpStream, UdpSocket},
};

use hickory_resolver::proto::{
    op::{Edns, Message, OpCode, Query, ResponseCode},
    rr::{Name, RecordType},
};

use super::stage::*;
use crate::harness::*;

fn question(name: &str, kind: RecordType) -> Message {
    let mut message = Message::query();
    message.metadata.recursion_desired = true;
    message.add_query(Query::query(Name::from_ascii(format!("{name}.")).unwrap(), kind));
    message
}

/// Sends the packets in order, and reads one reply.
fn over_udp(server: &str, packets: &[&[u8]]) -> Message {
    let (socket, mut reply) = (UdpSocket::bind("127.0.0.1:0").unwrap(), [0; 1500]);
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    packets.iter().for_each(|packet| assert!(socket.send_to(packet, server).is_ok()));
    let length = socket.recv(&mut reply).unwrap();
    Message::from_vec(&reply[..length]).unwrap()
}

fn over_tcp(server: &str, packet: &[u8]) -> Option<Message> {
    let (mut stream, mut length) = (TcpStream::connect(server).unwrap(), [0; 2]);
    stream.write_all(&[&(packet.len() as u16).to_be_bytes(), packet].concat()).ok()?;
    stream.read_exact(&mut length).ok()?;
    let mut reply = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut reply).unwrap();
    Some(Message::from_vec(&reply).unwrap())
}

#[test]
fn the_responder_answers_for_its_zones_alone_over_udp_and_tcp() {
    let (authority, server) = (Mock::tls(|_| Reply::status(503)), format!("127.0.0.1:{}", free_port()));
    let host = Pds::builder().production().env("ATOLL_HTTPS_PORT", free_port()).env("ATOLL_ACME_DNS_LISTEN", &server);
    let host = host.env("ATOLL_ACME_DIRECTORY_URL", &authority.url).start();
    let send = |message: Message| {
        let packet = message.to_vec().unwrap();
        let reply = over_udp(&server, &[&packet]);
        assert!(reply.metadata.id == message.metadata.id && !reply.metadata.recursion_available);
        assert_eq!(over_tcp(&server, &packet).unwrap().metadata, reply.metadata);
        reply
    };
    let ask = |name: &str, kind| send(question(name, kind));
    let mixed = "_AcMe-ChAlLeNgE.PdS.eXaMpLe.CoM";
    let answer = |kind| {
        let reply = ask(mixed, kind);
        assert!(reply.metadata.authoritative && reply.metadata.response_code == ResponseCode::NoError);
        assert_eq!(reply.queries[0].name().to_ascii(), format!("{mixed}."));
        assert_eq!(reply.answers.len() + reply.authorities.len(), 1);
        reply.answers.first().map(|record| record.data.to_string().to_lowercase())
    };
    assert_eq!(answer(RecordType::NS).unwrap(), "pds.example.com.");
    assert!(answer(RecordType::SOA).unwrap().starts_with("pds.example.com. "));
    assert_eq!([RecordType::TXT, RecordType::A, RecordType::CAA].map(answer), [None, None, None]);
    // As another node would, in the middle of an order.
    let publish = "UPDATE certificates SET challenge_token = 't', challenge_answer = 'proof', leased_until = 'infinity'
                   WHERE leased_until < now() AND last_error IS NOT NULL";
    eventually("both names to rest", || {
        host.sql().execute(publish);
        host.sql().count("certificates WHERE challenge_answer = 'proof'") == 2
    });
    eventually("the record", || answer(RecordType::TXT).as_deref() == Some("proof"));
    let over_http =
        |name: &str, token: &str| host.get(&format!("/.well-known/acme-challenge/{token}")).header("host", name).send();
    assert_eq!(over_http(HOST, "t").expect(200).text(), "proof");
    assert_eq!([over_http(HOST, "u").status, over_http("a.pds.example.com", "t").status], [404, 404]);

    let code = |reply: Message| (reply.metadata.response_code, reply.answers.len());
    assert_eq!(code(ask(&format!("x.{ZONE}"), RecordType::TXT)), (ResponseCode::NXDomain, 0));
    for (name, kind) in
        [(HOST, RecordType::A), ("_acme-challenge.example.org", RecordType::TXT), (ZONE, RecordType::AXFR)]
    {
        assert_eq!(code(ask(name, kind)), (ResponseCode::Refused, 0));
    }
    let [mut update, mut extended] = [(); 2].map(|()| question(ZONE, RecordType::SOA));
    update.metadata.op_code = OpCode::Update;
    extended.set_edns(Edns::new());
    assert_eq!([update, Message::query()].map(|it| code(send(it)).0), [ResponseCode::NotImp, ResponseCode::FormErr]);
    assert!(send(extended).edns.is_some());

    // Neither garbage nor a reply is answered.
    let (good, echo) = (question(ZONE, RecordType::NS), question(HOST, RecordType::A).into_response());
    let reply = over_udp(&server, &[b"", &[0xc0; 40], &echo.to_vec().unwrap(), &good.to_vec().unwrap()]);
    assert_eq!(code(reply), (ResponseCode::NoError, 1));
    assert!(over_tcp(&server, &[0xc0; 40]).is_none() && over_tcp(&server, &[0; 9000]).is_none());
    another_node(&host).stopped().refuses_to_start("ATOLL_ACME_DNS_LISTEN");
}
