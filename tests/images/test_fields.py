"""Grouping files into fields by their names, and reading a field as one image."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from cellsel_core.errors import CellSelError
from cellsel_core.images.fields.grouping import channels_beside, find_fields
from cellsel_core.images.fields.patterns import name_parts, pattern_from
from cellsel_core.images.fields.roles import roles_in
from cellsel_core.images.plane import Position
from cellsel_core.images.reading import Reading, open_image, read_plane
from cellsel_core.images.stamps import field_stamp

GUID, OTHER_GUID = "E78EB128-BD0D-4D94-A6AD-3FF28BB1B105", "2C0A4945-038A-4671-BF6B-683721723769"


def write(folder, names, shape=(6, 8)):
    """Each file is filled with its place in `names`, from 1."""
    for number, name in enumerate(names.split() if isinstance(names, str) else names, start=1):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / name, np.full(shape, number, np.uint16))
    return folder


def values(field, z=0, t=0):
    with open_image(field.path, field.reading()) as image:
        return image.plane(Position(0, z, t)).pixels()[:, 0, 0].tolist()


@pytest.mark.parametrize(
    ("template", "channels", "well_site", "axes"),
    [
        ("P 1_B02_s3_w{c}{guid}.tif", "1 2", ("P 1", "B02", 3), ""),
        ("TimePoint_{t}/ZStep_{z}/P_B02_s3_w{c}{guid}.TIF", "1 2", ("P", "B02", 3), "zt"),
        ("exp_w{c}{stain}_s3_t{t}.TIF", "DAPI GFP", None, "t"),
        ("BR1__2021/Images/r02c02f03p0{z}-ch{c}sk{t}fk1fl1.tiff", "1 2", ("BR1", "B02", 3), "zt"),
        ("P_B02_T000{t}F003L01A0{c}Z0{z}C0{c}.tif", "1 2", ("P", "B02", 3), "zt"),
        ("MFGTMP_1402_B02f03d{c0}.TIF", "1 2", ("MFGTMP_1402", "B02", 3), ""),
        ("P/data/B2--W00014--P00003--Z0000{z}--T0000{t}--{stain}.tif", "DAPI GFP", ("P", "B02", 3), "zt"),
        ("VID1_{colour}_B2_3_00d0{t}h00m.tif", "green phase", ("VID1", "B02", 3), "t"),
        ("{colour}/VID1_B2_3_2020y01m0{t}d_10h00m.tif", "green phase", ("VID1", "B02", 3), "t"),
        ("scan_Plate_R_p0{t}_z{z}_0_B02f03d{c0}.TIF", "1 2", ("scan_Plate_R", "B02", 3), "zt"),
        ("XY01/Image_T000{t}_XY01_00003_Z00{z}_CH{c}.tif", "1 2", None, "zt"),
        ("P/B2_01_{c}_3Z{z}_{stain}_00{t}.tif", "DAPI GFP", ("P", "B02", 3), "zt"),
        ("Project_Series001_t0{t}_z0{z}_ch0{c0}.tif", "1 2", None, "zt"),
        (
            "I--L000{t}--S00--U00--V00--J08--E00--O00--X00--Y00--T000{t}--Z0{z}--C0{c0}.ome.tif",
            "1 2",
            None,
            "zt",
        ),
        ("a_{stain}.tif", "DAPI GFP", None, ""),
        ("{stain} 1.tif", "DAPI GFP", None, ""),
        ("{stain}/a.tif", "DAPI GFP", None, ""),
        ("{stain}/a_{stain}.tif", "DAPI GFP", None, ""),
        ("a_z{z}_ch{c}.tif", "1 2", None, "z"),
    ],
)
def test_a_known_naming_gives_one_field_with_every_plane_in_its_place(
    tmp_path, template, channels, well_site, axes
):
    zs, ts = (1, 2, 3) if "z" in axes else (1,), (1, 2) if "t" in axes else (1,)
    words = (GUID, "DAPI", "green"), (OTHER_GUID, "GFP", "phase")
    names = [
        template.format(t=t, z=z, c=c + 1, c0=c, guid=guid, stain=stain, colour=colour)
        for t in ts
        for z in zs
        for c, (guid, stain, colour) in enumerate(words)
    ]
    grouping = find_fields([write(tmp_path, names)])
    [field] = grouping.fields
    assert (grouping.question, grouping.skipped, field.well_site) == (None, {}, well_site)
    assert read_plane(field.path, field.reading(Reading(z="max", t=1))).channel_names == tuple(
        channels.split()
    )
    read = [value for t in range(len(ts)) for z in range(len(zs)) for value in values(field, z, t)]
    assert read == [*range(1, len(names) + 1)]


@pytest.mark.parametrize(
    "names",
    [
        "ctrl_1.tif ctrl_2.tif drug_1.tif drug_2.tif",
        "ctrl_DAPI.tif drug_DAPI.tif GFP_DAPI.tif RFP_DAPI.tif",
        "DAPI_1.tif DAPI_2.tif",
        "a_d0.tif a_d1.tif a_t1.tif a_t2.tif a_t3.tif",
        "a_w1left.tif a_w2left.tif a_w1right.tif a_w2right.tif",
        "a_w12.tif a_w24.tif",
        "img_404.tif img_405.tif img_488.tif",
        "GFP/a.tif control/a.tif",
        "a_DAPI.tif a_Hoechst.tif b_GFP.tif",
        "p1_HE.tif p1_Ki67.tif p1_CD3.tif",
        "x_B1.tif x_C1.tif x_C2.tif",
        "C1_a.tif C2_a.tif",
        "a.tif a_z1.tif a_z2.tif a_z3.tif",
        "left_thumb.tif face_mask.tif a_merged.tif",
    ],
)
def test_separate_images_stay_separate_without_a_question(tmp_path, names):
    grouping = find_fields([write(tmp_path, names)])
    assert (len(grouping.fields), bool(grouping.question), grouping.skipped) == (
        len(names.split()),
        False,
        {},
    )


def test_stray_files_join_no_field_and_no_well_or_time_point_is_made_up(tmp_path):
    write(tmp_path, "a_DAPI.tif a_GFP.tif a_1.tif b_DAPI.tif b_GFP.tif b_old.tif x_ch1.tif x_ch2.tif")
    write(tmp_path / "hours", "m_t0_ch00.tif m_t48_ch00.tif n_t24_ch00.tif")
    write(tmp_path / "views", "F01_1.tif F02_1.tif")
    fields = find_fields([tmp_path]).decided(print)
    assert [len(each.files.paths) if each.files else 1 for each in fields] == [1, 2, 2, 1, 2, 1, 1, 1, 2]
    assert not any(each.well_site for each in fields)


def test_files_of_different_sizes_or_with_their_own_channels_are_no_channels(tmp_path):
    write(write(tmp_path / "sizes", "a_DAPI.tif"), "a_GFP.tif", (5, 5))
    for name in "a_ch1.tif", "a_ch2.tif":
        tifffile.imwrite(
            tmp_path / name, np.zeros((2, 6, 8), np.uint8), imagej=True, metadata={"axes": "CYX"}
        )
    assert [each.files for each in find_fields([tmp_path]).fields] == [None] * 4


@pytest.mark.parametrize(
    "names",
    [
        "my_a_c1.tif my_a_c2.tif b_c1.tif b_c2.tif",
        "a_w1_x.tif a_w2_x.tif b_w1_x.tif b_w2_x.tif",
        "a_GFP.tif a_mCherry.tif b_GFP.tif b_mCherry.tif",
        "DAPI_1.tif unstained_1.tif DAPI_2.tif unstained_2.tif",
        "P01_w1.tif P01_w2.tif P02_w1.tif P02_w2.tif",
        "trial_C01_w1.tif trial_C01_w2.tif trial_P01_w1.tif trial_P01_w2.tif",
        "P01_s1_w1.tif P01_s1_w2.tif P02_s1_w1.tif P02_s1_w2.tif",
        "study_P01_s1_w1.tif study_P01_s1_w2.tif study_P02_s1_w1.tif study_P02_s1_w2.tif",
        "C1-a.tif C2-a.tif C1-b.tif C2-b.tif",
        "DAPI/a.tif ZO1/a.tif DAPI/b.tif ZO1/b.tif",
    ],
)
def test_doubtful_names_are_asked_about_and_the_suggested_pattern_groups_them(tmp_path, names):
    grouping = find_fields([write(tmp_path, names)])
    assert len(grouping.fields) == 4
    with pytest.raises(CellSelError, match="may be channels of one field, or separate images"):
        grouping.decided(print)
    assert sorted(map(values, find_fields([tmp_path], grouping.suggested_pattern).fields)) == [[1, 2], [3, 4]]
    assert len(find_fields([tmp_path], "None").decided(print)) == 4


def test_a_missing_channel_fails_its_field_and_a_missing_frame_its_plane(tmp_path):
    write(
        tmp_path,
        [f"P_{well}_s1_w{c}_t{t}.tif" for well in ("B02", "B03", "B04") for t in "123" for c in "12"],
    )
    for lost in *tmp_path.glob("P_B03_s1_w1*"), *tmp_path.glob("P_B04*t2.tif"):
        lost.unlink()
    whole, without_channel, without_frame = find_fields([tmp_path]).fields
    assert (values(whole, t=1), values(without_frame, t=2)) == ([3, 4], [17, 18])
    with pytest.raises(
        CellSelError, match=r"B03_s1_w2_t1.tif belongs to a field that has no file for channel 1\."
    ):
        values(without_channel)
    with pytest.raises(CellSelError, match="no file for channel 1, time point 2"):
        values(without_frame, t=1)


def test_a_skipped_slice_is_missed_and_does_not_shorten_the_stack(tmp_path):
    [field] = find_fields([write(tmp_path, [f"a_z{z}.tif" for z in "124567"])]).fields
    assert values(field, z=3) == [3]
    with pytest.raises(CellSelError, match="no file for channel 1, slice 3"):
        values(field, z=2)


def test_dated_frames_have_no_gap_at_the_full_hour(tmp_path):
    times = [f"{hour}h{minute}0m" for hour in (10, 11) for minute in "024"]
    [field] = find_fields([write(tmp_path, [f"VID1_B2_1_2020y01m31d_{at}.tif" for at in times])]).fields
    assert (field.files.frames, field.files.frame_interval_s) == (6, 1200)


def test_a_file_of_another_size_or_a_second_one_for_a_channel_is_named(tmp_path):
    write(
        write(tmp_path, f"P_B02_w1.tif P_B03_w1{GUID}.tif P_B03_w1{OTHER_GUID}.tif"), "P_B02_w2.tif", (5, 5)
    )
    odd, doubled = find_fields([tmp_path]).fields
    with pytest.raises(CellSelError, match=r"P_B02_w2\.tif does not fit the rest of its field in its size"):
        values(odd)
    with pytest.raises(CellSelError, match="are the same channel, slice and time point"):
        values(doubled)


def test_thumbnails_masks_and_merged_views_are_skipped_and_said(tmp_path):
    images = f"P_B02_s1_w1{GUID}.tif a_DAPI.tif a_GFP.tif b.tif S_ch00.tif S_ch01.tif x_R_p00_0_A01f00d0.tif"
    thumbnails, masks = f"P_B02_s1_w1_thumb{GUID}.tif b_thumb.tif", "a_DAPI_cp_masks.tif a_mask.tif b_seg.tif"
    views = "a_Merge.tif S.tif S_overlay.tif x_D_p00_0_A01f00d0.tif"
    grouping = find_fields([write(tmp_path, f"{images} {thumbnails} {masks} {views}")])
    assert {path.name for each in grouping.fields for path in each.paths} == set(images.split())
    assert [{path.name for path in paths} for paths in grouping.skipped.values()] == [
        set(names.split()) for names in (masks, thumbnails, views)
    ]
    assert "Skipped thumbnails: 2 files, such as b_thumb.tif." in grouping.summary()


def test_a_metamorph_nd_file_names_the_channels_the_wells_and_the_z_step(tmp_path):
    for number, name in enumerate(["e_w1_s1.TIF", "e_w2_s1.TIF", "e_w1_s2.TIF"]):
        stack = np.full((3, 6, 8), 10 * number, np.uint16) + np.arange(3, dtype=np.uint16)[:, None, None]
        tifffile.imwrite(tmp_path / name, stack, imagej=True, metadata={"axes": "ZYX"})
    (tmp_path / "e.nd").write_bytes(
        b'"NDInfoFile", Version 2.0\r\n"DoStage", TRUE\r\n"Stage1", "B2"\r\n"Stage2", "B3"\r\n'
        b'"DoWave", TRUE\r\n"WaveName1", "DAPI"\r\n"WaveName2", "Cy 5"\r\n"ZStepSize", 0,5\r\n"EndFile"\r\n'
    )
    first, second = find_fields([tmp_path / "e.nd"]).fields
    assert find_fields([tmp_path]).fields == [first, second]
    assert (first.well_site, values(first, z=2)) == (("e", "B02", 1), [2, 12])
    with open_image(first.path, first.reading()) as image:
        assert (image.layout(0).channel_names, image.layout(0).step_um("Z")) == (("DAPI", "Cy 5"), 0.5)
    with pytest.raises(CellSelError, match="no file for channel Cy 5"):
        values(second)


def test_plates_are_told_apart_and_plain_names_give_wells(tmp_path):
    write(tmp_path, [f"{day}/P_{well}_s2.tif" for day in ("mon", "tue") for well in ("A01", "H12")])
    write(tmp_path, "other/B02_f1_DAPI.tif other/B02_f1_GFP.tif other/B03_f1_DAPI.tif other/B03_f1_GFP.tif")
    assert [each.well_site for each in find_fields([tmp_path]).fields][1:5] == [
        ("mon/P", "H12", 2),
        ("other", "B02", 1),
        ("other", "B03", 1),
        ("tue/P", "A01", 2),
    ]


def test_channels_exported_in_colour_keep_their_values_and_a_changed_one_changes_the_stamp(tmp_path):
    for name, colour in ("a_DAPI.png", (0, 0, 70)), ("a_GFP.png", (0, 90, 0)):
        Image.new("RGB", (8, 6), colour).save(tmp_path / name)
    field = channels_beside(tmp_path / "a_GFP.png")
    before = field_stamp(field.path, field.reading())
    assert (values(field), field.path.name) == ([70, 90], "a_GFP.png")
    Image.new("L", (8, 6), 5).save(tmp_path / "a_DAPI.png")
    assert (values(field), field_stamp(field.path, field.reading()) != before) == ([5, 90], True)


def test_pointing_at_parts_of_a_name_gives_a_pattern_for_its_like(tmp_path):
    write(
        tmp_path,
        [f"{start}_{well}-pos1k{c}_x.tif" for start, well in (("my exp", "B2"), ("q", "C10")) for c in "12"],
    )
    parts = name_parts(tmp_path / "my exp_B2-pos1k1_x.tif")
    assert parts[2:] == ["my", " ", "exp", "_", "B2", "-", "pos", "1", "k", "1", "_", "x"]
    pattern = pattern_from(parts, {6: "well", 9: "site", 11: "channel"})
    assert pattern == "*_{well}-pos{site}k{channel}_*"
    found = [(each.well_site[1:], values(each)) for each in find_fields([tmp_path], pattern + ".tif").fields]
    assert found == [(("B02", 1), [1, 2]), (("C10", 1), [3, 4])]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("*_{colour}", "is not one of"),
        ("*.tif", "needs one of"),
        ("x{t}", "fits no file"),
        ("*_" * 20 + "{z}", "more than 10"),
    ],
)
def test_a_bad_pattern_is_refused(tmp_path, pattern, cause):
    with pytest.raises(CellSelError, match=cause):
        find_fields([write(tmp_path, "a.tif")], pattern)


@pytest.mark.parametrize("evidence", ["metadata", "index file", "rows"])
def test_imagexpresss_shortest_names_need_more_evidence(tmp_path, evidence):
    write(tmp_path, "P_B02_w1.TIF P_B02_w2.TIF")
    assert [each.well_site for each in find_fields([tmp_path]).fields] == [None, None]
    if evidence == "metadata":
        about = {"software": "MetaSeries", "description": "<MetaData></MetaData>", "metadata": None}
        tifffile.imwrite(tmp_path / "P_B02_w1.TIF", np.ones((6, 8), np.uint16), **about)
    elif evidence == "index file":
        (tmp_path / "P.HTD").touch()
    else:
        write(tmp_path, "P_C02_w1.TIF P_C02_w2.TIF P_D02_w1.TIF P_D02_w2.TIF")
    field = find_fields([tmp_path]).decided(print)[0]
    assert (field.well_site, values(field)) == (("P", "B02", None), [1, 2])


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (
            f"my-P_B02_s2_w1{GUID}.tif my-P_B02_s2_w2{OTHER_GUID}.tif",
            "{plate}_{well}_s{site}_w{channel}{ignore}",
        ),
        ("a_DAPI.tif a_GFP.tif", "*_{channel}"),
        ("a_z1.tif a_z2.tif a_z3.tif", "*_z{z}"),
        ("S_t00_ch00.tif S_t00_ch01.tif S_t01_ch00.tif S_t01_ch01.tif", "*_t{t}_ch{channel}"),
        ("a.tif", "*"),
    ],
)
def test_the_parts_of_a_recognised_name_have_their_roles(tmp_path, names, pattern):
    [field] = find_fields([write(tmp_path, names)]).fields
    assert pattern_from(name_parts(field.path), roles_in(field)) == pattern
