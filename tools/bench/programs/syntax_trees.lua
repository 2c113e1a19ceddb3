-- SPDX-License-Identifier: MIT
-- Builds, prints and evaluates expression trees, and caches the latest: syntax_trees.lua TREES.

local DEPTH = 8
local CACHED_TREES = 400

local function build(depth, first)
	if depth == 0 then
		return { name = "v" .. first, value = first }
	end
	return { operator = "+", build(depth - 1, first), build(depth - 1, first + (1 << depth - 1)) }
end

local function show(node)
	return node.name or "(" .. show(node[1]) .. node.operator .. show(node[2]) .. ")"
end

local function compile(node)
	if node.value then
		local value = node.value
		return function() return value end
	end
	local left, right = compile(node[1]), compile(node[2])
	return function() return left() + right() end
end

local leaves = 1 << DEPTH
local cache, characters = {}, 0
for number = 1, math.tointeger(arg[1]) do
	local tree = build(DEPTH, number)
	local entry = { tree = tree, text = show(tree), run = compile(tree) }
	assert(entry.run() == leaves * number + leaves * (leaves - 1) // 2, "a tree has the wrong sum")
	cache[number % CACHED_TREES + 1] = entry
	characters = characters + #entry.text
end
print(characters)
