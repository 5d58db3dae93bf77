-- SPDX-License-Identifier: BSD-2-Clause
--
-- Reaches each kind of C function pointer in Lua: library functions, closures,
-- continuations, hooks, allocators, readers, writers and file closers.
-- Usage: lua workload.lua ROUNDS

local seed
local function random(n)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return seed // 65536 % n + 1
end

local parts = {}
local function part(name, body) parts[#parts + 1] = { name, body } end

part("closures", function()
  local function compose(f, g) return function(x) return f(g(x)) end end
  local f = compose(math.floor, compose(math.sqrt, math.abs))
  local sum = 0
  for i = -30000, 30000 do sum = sum + f(i) + math.max(i, 0) % 3 end
  return sum, select("#", table.unpack({ 1, 2, nil, 4 }, 1, 4))
end)

part("coroutines", function()
  local function permute(a, n)
    if n <= 1 then return coroutine.yield(table.concat(a)) end
    for i = 1, n do
      a[n], a[i] = a[i], a[n]
      permute(a, n - 1)
      a[n], a[i] = a[i], a[n]
    end
  end
  local count, last = 0, nil
  for p in coroutine.wrap(function() permute({ 1, 2, 3, 4, 5, 6, 7 }, 7) end) do
    count, last = count + 1, p
  end
  -- Yielding across pcall resumes through a C continuation.
  local co = coroutine.create(function()
    return pcall(function() error({ code = coroutine.yield(1) }) end)
  end)
  coroutine.resume(co)
  local _, ok, problem = coroutine.resume(co, 42)
  return count, last, ok, problem.code, coroutine.close(co)
end)

part("errors", function()
  local caught, closed = 0, 0
  for i = 1, 3000 do
    local ok = pcall(function()
      local _ <close> = setmetatable({}, { __close = function() closed = closed + 1 end })
      if i % 3 == 0 then error("boom") end
    end)
    if not ok then caught = caught + 1 end
  end
  local function overflow() return 1 + overflow() end
  return caught, closed, (pcall(overflow)), select(2, xpcall(error, string.upper, "handled"))
end)

part("sort", function()
  local a = {}
  for i = 1, 20000 do a[i] = random(30000) end
  table.sort(a, function(x, y) return x > y end)
  local top = a[1]
  table.sort(a, math.ult)
  table.insert(a, 1, table.remove(a))
  return top, a[1], a[10000], table.move(a, 1, 3, 2, {})[4]
end)

part("strings", function()
  local words = {}
  for i = 1, 8000 do
    words[i] = string.char(96 + random(26)):rep(random(5)) .. ("%x"):format(i)
  end
  local text = table.concat(words, " ")
  local _, replaced = text:gsub("%a+", string.reverse)
  local length = 0
  for word in text:gmatch("%S+") do length = length + utf8.len(word:upper()) end
  for _, code in utf8.codes(utf8.char(955, 8364)) do length = length + code end
  return replaced, length, string.unpack("<i3z", string.pack("<i3z", -7, "packed"))
end)

part("metatables", function()
  local Vector = {}
  Vector.__index = Vector
  local function new(x) return setmetatable({ x = x }, Vector) end
  Vector.__add = function(a, b) return new(a.x + b.x) end
  Vector.__call = rawget
  Vector.__tostring = function(a) return "<" .. a.x .. ">" end
  local sum, keys = new(0), 0
  for i = 1, 20000 do sum = sum + new(i) end
  for _ in pairs(Vector) do keys = keys + 1 end
  for _, v in ipairs({ 1, 2, 3 }) do keys = keys + v end
  return tostring(sum), sum("x"), keys, "10" + 5
end)

part("chunks", function()
  local pieces, i = { "return ", "6 * ", "..." }, 0
  local f = assert(load(function() i = i + 1; return pieces[i] end))
  local module = assert(io.open("answer.lua", "w"))
  module:write("return { value = 42 }"):close()
  package.path, package.loaded.answer = "./?.lua", nil
  return f(7), load(string.dump(f), "dump", "b")(8), require("answer").value,
    dofile("answer.lua").value, (pcall(require, "absent")), (load("syntax error"))
end)

part("files", function()
  local out = assert(io.open("lines.txt", "w"))
  for i = 1, 5000 do out:write(i, " ", i * i, "\n") end
  out:close()
  local bytes = 0
  for line in io.lines("lines.txt") do bytes = bytes + #line end
  local scratch <close> = io.tmpfile()
  scratch:write("3.5 rest"):seek("set")
  local pipe = io.popen("echo piped")
  local piped = pipe:read("l")
  return bytes, scratch:read("n"), piped, pipe:close(), (io.stdout:close()), os.remove("lines.txt")
end)

part("hooks", function()
  local calls = 0
  debug.sethook(function() calls = calls + 1 end, "c")
  for i = 1, 1000 do math.abs(i) end
  debug.sethook()
  warn("@off")
  warn("not ", "shown")
  return calls, debug.getinfo(print, "S").what
end)

part("collector", function()
  local finalized, weak = 0, setmetatable({}, { __mode = "v" })
  local meta = { __gc = function() finalized = finalized + 1 end }
  for _, mode in ipairs({ "generational", "incremental" }) do
    collectgarbage(mode)
    for i = 1, 10000 do weak[i] = setmetatable({ tostring(i) }, meta) end
  end
  collectgarbage()
  collectgarbage()
  return finalized, next(weak)
end)

for _ = 1, tonumber(arg[1]) do
  seed = 1
  for _, p in ipairs(parts) do print(p[1], p[2]()) end
end
print("done")
