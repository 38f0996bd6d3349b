//! Pages and aims read back as they were written, and no bytes make their parsers panic.

use glam::IVec3;
use proptest::collection::vec;
use proptest::prelude::*;
use tickmesh_wire::bits::{BitReader, BitWriter};
use tickmesh_wire::crowd::{Aim, End, Knee, MAX_KNEES, MAX_PAGES, Member, Page, SEATS, SHARES, Seat, Stride, Tiers};
use tickmesh_wire::input::{Input, InputHistory, MAX_AIMS_PER_PACKET};
use tickmesh_wire::motion::Stance;
use tickmesh_wire::{EntityId, MAX_PAYLOAD_BYTES, Short};

fn point(reach: i32) -> impl Strategy<Value = IVec3> {
    [-reach..=reach, -reach..=reach, -reach..=reach].prop_map(IVec3::from)
}

fn stride() -> impl Strategy<Value = Stride> {
    let knee = (1..SHARES, point(63)).prop_map(|(share, offset)| Knee { share, offset });
    let end = prop_oneof![point(30_000).prop_map(End::At), point(60_000).prop_map(End::Step)];
    (end, vec(knee, 0..=MAX_KNEES), any::<bool>(), prop::option::of(0..32u8))
        .prop_map(|(end, knees, is_jump, yaw)| Stride { end, knees, is_jump, yaw })
}

fn seat() -> impl Strategy<Value = Seat> {
    let member = (any::<(u64, u16, u16)>(), 0..4u8).prop_map(|((id, kind, badge), stance)| {
        Seat::Taken(Member { id: EntityId(id), kind, stance: Stance::from_repr(stance).unwrap(), badge })
    });
    prop_oneof![member, Just(Seat::Moved), any::<u64>().prop_map(|id| Seat::Gone(EntityId(id)))]
}

fn page() -> impl Strategy<Value = Page> {
    let seats = vec((0..SEATS as u8, seat()), 0..=SEATS);
    (0..MAX_PAGES as u16, any::<(bool, u16)>(), seats, prop::option::of(0..1_000u16), vec(stride(), 0..=SEATS))
        .prop_map(|(number, (is_whole, tick), seats, platform, strides)| Page {
            number,
            is_whole,
            seats,
            tick: Short(tick),
            platform,
            strides,
        })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn tiers_and_pages_read_back(reach_m in 0..2_002u16, near in prop::option::of(vec(any::<u8>(), 0..256)), pages in vec(page(), 0..3)) {
        let (tiers, mut writer) = (Tiers { reach_m, near }, BitWriter::default());
        tiers.write(&mut writer);
        prop_assert!(writer.len_bits() < 8 * tiers.max_bytes());
        for page in &pages {
            Page::write_start(page.number, page.is_whole, &mut writer);
            page.seats.iter().for_each(|(number, seat)| seat.write((*number).into(), &mut writer));
            Page::write_edition(page.tick, page.platform, &page.strides, &mut writer);
        }
        let reader = &mut BitReader::new(writer.finish());
        prop_assert_eq!(Tiers::read(reader), Ok(Some(tiers)));
        prop_assert_eq!(Vec::from_iter(std::iter::from_fn(|| Page::read(reader).unwrap())), pages);
    }

    #[test]
    fn a_packet_has_the_first_eight_aims(aims in vec((any::<(u8, u64)>(), point(1 << 23)), 0..12)) {
        let aims = Vec::from_iter(aims.into_iter().map(|((place, id), position)| (place, Aim { entity: EntityId(id), position })));
        let (history, mut writer) = (InputHistory { inputs: vec![Input::default()], aims, ..Default::default() }, BitWriter::default());
        history.write(MAX_PAYLOAD_BYTES, &mut writer);
        let read = InputHistory::read(&mut BitReader::new(writer.finish())).unwrap();
        prop_assert_eq!(&read.aims[..], &history.aims[..history.aims.len().min(MAX_AIMS_PER_PACKET)]);
    }

    #[test]
    fn a_damaged_page_is_refused_or_keeps_to_the_limits(page in page(), flips in vec(any::<(prop::sample::Index, u8)>(), 1..8)) {
        let mut writer = BitWriter::default();
        Page::write_start(page.number, page.is_whole, &mut writer);
        Page::write_edition(page.tick, page.platform, &page.strides, &mut writer);
        let mut bytes = writer.finish().to_vec();
        flips.into_iter().for_each(|(at, bits)| *at.get_mut(&mut bytes) ^= bits);
        if let Ok(Some(read)) = Page::read(&mut BitReader::new(&bytes)) {
            prop_assert!(read.seats.len() <= SEATS && read.strides.iter().all(|it| it.knees.len() <= MAX_KNEES));
        }
    }
}
