# SPDX-License-Identifier: MIT
# A package set as a fixed point under overlays, evaluated for several systems in turn.
{ count, systems }:
with builtins;
let
  nameOf = id: "package-${toString id}";
  ids = genList (id: id) count;
  base = system: self: listToAttrs (map (id: {
    name = nameOf id;
    value = rec {
      pname = nameOf id;
      version = "${toString (id / 100)}.${toString system}";
      name = "${pname}-${version}";
      inputs = map (step: self.${nameOf (id / step)}) (if id == 0 then [ ] else [ 2 3 7 ]);
      flags = concatMap (input: [ "-I${input.name}/include" "-L${input.name}/lib" ]) inputs;
      meta = { license = "mit"; broken = false; priority = id; };
    };
  }) ids);
  overlay = level: below: self:
    mapAttrs (_: package: package // { flags = package.flags ++ [ "-O${toString level}" ]; })
      (below self);
  fix = f: let self = f self; in self;
  size = system:
    foldl' (sum: package: sum + stringLength (concatStringsSep " " package.flags)) 0
      (attrValues (fix (overlay 3 (overlay 2 (overlay 1 (base system))))));
in
foldl' (sum: system: sum + size system) 0 (genList (system: system) systems)
